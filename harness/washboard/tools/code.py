"""The user's own Python code: importing it, and finding the files that it is made of."""

import ast
import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from types import ModuleType

from washboard.tools.code_folder import CodeFolder, forget_plain_names

Folders = dict[tuple[Path, ...], CodeFolder]
"""Imported code, by the folders that it is imported from."""
_lasting: Folders = {}  # plugins' code, which is kept for the life of the process
_released: list[CodeFolder] = []  # models' code, which is closed when the next model loads
_current_folders: ContextVar[Folders] = ContextVar("current_folders", default=_lasting)


def import_file(path: Path) -> ModuleType:
    """Run a file as a module, which can import its neighbours and the package that it lies in.

    It is run again once it, or anything that it imported from there, has been edited.
    """
    levels = [node.level for node in _imports(path) if isinstance(node, ast.ImportFrom)]
    root = path.parents[max([1, *levels]) - 1]
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    # Only relative imports need the packages around a file, whose `__init__.py` may be costly.
    packages = path.parent.relative_to(root).parts if any(levels) else ()
    places = tuple(dict.fromkeys((root, path.parent) if packages else (path.parent, root)))
    folders = _current_folders.get()
    if places in _lasting and _lasting[places].sources.keys() & source_files(path):
        folders = _lasting  # a model that shares code with a plugin file shares its classes too
    if places not in folders or folders[places].edited:
        folders[places] = CodeFolder(places)
    return folders[places].load(path, packages)


@contextmanager
def fresh_imports() -> Iterator[Callable[[], None]]:
    """Run a model's files anew, since they may read weights or settings as they are imported.

    It gives a function to call when the model is no longer needed.
    """
    folders: Folders = {}

    def release() -> None:
        # The garbage collector may call this while other code goes through `sys.modules`.
        _released.extend(folders.values())

    while _released:
        with suppress(IndexError):  # another thread took the last
            _released.pop().close()
    forget_plain_names()
    token = _current_folders.set(folders)
    try:
        yield release
    except BaseException:
        release()
        raise
    finally:
        _current_folders.reset(token)
        forget_plain_names()


def source_files(module: Path | str) -> list[Path]:
    """Return a package's files, or a lone file and the neighbours that it imports."""
    if isinstance(module, Path):
        return sorted(_with_neighbours(module, set()))
    folder = CodeFolder.holding(module)
    if folder:
        file = getattr(sys.modules.get(module), "__file__", None)
        return source_files(Path(file)) if file else sorted(folder.sources)
    top = module.partition(".")[0]
    loaded = sys.modules.get(top) or importlib.import_module(top)
    places = getattr(loaded, "__path__", None)
    if places:
        return sorted(file for place in places for file in Path(place).rglob("*.py"))
    file = getattr(loaded, "__file__", None) or ""
    return source_files(Path(file)) if file.endswith(".py") else []


def _imports(file: Path) -> list[ast.Import | ast.ImportFrom]:
    nodes = ast.walk(ast.parse(file.read_bytes(), file))
    return [node for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def _with_neighbours(file: Path, seen: set[Path]) -> set[Path]:
    seen.add(file)
    for node in _imports(file):
        origin, level = getattr(node, "module", None), getattr(node, "level", 0)
        for name in [origin] if origin else [alias.name for alias in node.names]:
            neighbour = file.parents[max(level, 1) - 1] / name.partition(".")[0]
            seen.update(neighbour.rglob("*.py"))
            single = neighbour.with_suffix(".py")
            if single.is_file() and single not in seen:
                _with_neighbours(single, seen)
    return seen
