"""Checks on a model's files, and the option that picks weights out of one."""

import ast
import zipfile
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

import washboard as wb
from washboard import tools

UNSTATED = dict.fromkeys(("interpolation", "color", "scale", "mean", "std"), False)
"""What `washboard init` asks of a model whose file does not say how it was trained."""

WeightsPrefix = Annotated[
    str | None,
    Field(description="Which copy or part of a checkpoint to load, such as net. or ema."),
]


def file_of(source: str, *suffixes: str) -> dict[str, Any] | None:
    """Return the suite's `path` key, if `source` is a file with one of these suffixes."""
    file = Path(source).expanduser().resolve()
    return {"path": file} if file.suffix.lower() in suffixes and file.is_file() else None


def archived(file: Path, name: str) -> bytes | None:
    """Return a member of the archive that torch saves, or None if there is no such member."""
    if not zipfile.is_zipfile(file):
        return None
    with zipfile.ZipFile(file) as archive:
        members = [member for member in archive.namelist() if member.endswith(f"/{name}")]
        return archive.read(members[0]) if members else None


def code_of(source: str) -> wb.CodeReference | None:
    """Read `file.py:name`, or `file.py` alone if it defines only one public name."""
    file = file_of(source, ".py")
    if file:
        names = [name for name in _definitions(file["path"]) if not name.startswith("_")]
        return wb.CodeReference(file["path"], names[0]) if len(names) == 1 else None
    module, _, name = source.rpartition(":")
    file = file_of(module, ".py")
    return wb.CodeReference(file["path"], name) if file else None


def takes_a_batch(code: wb.CodeReference) -> bool:
    """Return whether it is a function that needs an argument, and so not a factory."""
    found = _definitions(Path(code.module)).get(code.attribute)
    return isinstance(found, ast.FunctionDef) and len(found.args.args) > len(found.args.defaults)


def _definitions(file: Path) -> dict[str, ast.FunctionDef | ast.ClassDef]:
    with tools.explained(f"{file} is not valid Python", "Correct it.", (SyntaxError, ValueError)):
        body = ast.parse(file.read_bytes()).body
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def refuse_pointer(path: Path) -> None:
    if not path.is_file():
        raise wb.InputError(f"{path} is not a file. Give the model's own file.")
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise wb.InputError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")


def reading(path: Path, form: str) -> AbstractContextManager[None]:
    """Report a file that its library cannot load as bad input, not as a failure of the model."""
    refuse_pointer(path)
    return tools.explained(
        f"{path}: cannot load this as {form}", "Check the model's `type`, or export it again."
    )
