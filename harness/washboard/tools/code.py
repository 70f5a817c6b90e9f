"""The user's own Python code: importing it, and finding the files that it is made of."""

import ast
import hashlib
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from washboard.tools.files import read_text


def import_file(path: Path) -> ModuleType:
    """Run a file as a module. As in a script, it can import its neighbours."""
    source = read_text(path)
    # Named by content, so that a file edited in a notebook is read again.
    name = f"{path.stem}_{hashlib.sha256(f'{path}{source}'.encode()).hexdigest()[:12]}"
    if name not in sys.modules:
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))
        try:
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def source_files(module: Path | str) -> list[Path]:
    """A package's files, or a lone file and the neighbours that it imports."""
    if isinstance(module, Path):
        return sorted(_with_neighbours(module, set()))
    top = module.partition(".")[0]
    loaded = sys.modules.get(top) or importlib.import_module(top)
    if folders := getattr(loaded, "__path__", None):
        return sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
    file = getattr(loaded, "__file__", None) or ""
    return source_files(Path(file)) if file.endswith(".py") else []


def _with_neighbours(file: Path, seen: set[Path]) -> set[Path]:
    seen.add(file)
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            origin = getattr(node, "module", None)
            for name in [origin] if origin else [alias.name for alias in node.names]:
                neighbour = file.parent / name.partition(".")[0]
                seen.update(neighbour.rglob("*.py"))
                if (single := neighbour.with_suffix(".py")).is_file() and single not in seen:
                    _with_neighbours(single, seen)
    return seen
