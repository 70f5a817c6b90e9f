"""The user's own Python code: importing it, and finding the files that it is made of."""

import ast
import hashlib
import importlib
import importlib.util
import sys
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

from washboard.api.errors import InputError, blame, suggest
from washboard.api.options import locate, read_text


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


@dataclass(frozen=True)
class CodeReference:
    """`file.py:name` or `package.module:name`. Nothing is imported until `load`."""

    module: Path | str
    attribute: str

    def __str__(self) -> str:
        return f"{self.module}:{self.attribute}"

    def load(self) -> Any:
        with blame(f"Importing {self.module} failed"):
            try:
                if isinstance(self.module, Path):
                    module = import_file(self.module)
                else:
                    module = importlib.import_module(self.module)
            except ModuleNotFoundError as error:
                raise InputError(f"{self}: {error}. Install it, or correct the name.") from error
            except ImportError as error:
                if "relative import" not in str(error):
                    raise
                raise InputError(
                    f"{self.module} has relative imports, so it must be named as a module. Write "
                    f"package.module:{self.attribute}, and run from the folder that holds the package."
                ) from error
        try:
            return reduce(getattr, self.attribute.split("."), module)
        except AttributeError as error:
            hint = suggest(self.attribute, (name for name in dir(module) if name[0] != "_"))
            raise InputError(f"{self.module} has no '{self.attribute}'. {hint}") from error


def _reference(value: Any) -> CodeReference:
    if isinstance(value, CodeReference):
        return value
    module, _, attribute = str(value).rpartition(":")
    if not module or not attribute:
        raise ValueError("write it as file.py:name or package.module:name")
    if not module.endswith(".py"):
        return CodeReference(module, attribute)
    if not (file := locate(value).with_name(Path(module.replace("\\", "/")).name)).is_file():
        raise ValueError(f"{file} does not exist. A path is relative to the file that declares it")
    return CodeReference(file, attribute)


Code = Annotated[
    CodeReference,
    PlainValidator(_reference),
    PlainSerializer(str),
    WithJsonSchema({"type": "string"}),
]
