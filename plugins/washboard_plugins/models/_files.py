"""Checks on a model's files."""

import ast
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import washboard as wb
from washboard import tools

UNSTATED = dict.fromkeys(("interpolation", "mean", "std", "scale", "color"), False)
"""What `washboard init` asks of a model whose file does not say how it was trained."""


def file_of(source: str, *suffixes: str) -> dict[str, Any] | None:
    file = Path(source).expanduser().resolve()
    return {"path": file} if file.suffix.lower() in suffixes and file.is_file() else None


def code_of(source: str) -> wb.CodeReference | None:
    module, _, name = source.rpartition(":")
    return wb.CodeReference(file["path"], name) if (file := file_of(module, ".py")) else None


def takes_a_batch(code: wb.CodeReference) -> bool:
    """Whether it is a function that needs an argument, and so not a factory."""
    functions = ast.parse(Path(code.module).read_bytes()).body
    return any(
        isinstance(f, ast.FunctionDef)
        and f.name == code.attribute
        and len(f.args.args) > len(f.args.defaults)
        for f in functions
    )


def refuse_pointer(path: Path) -> None:
    if not path.is_file():
        raise wb.InputError(f"{path} is not a file. Give the model's own file.")
    with path.open("rb") as file:
        if file.read(23) == b"version https://git-lfs":
            raise wb.InputError(f"{path} is a Git LFS pointer, not the file. Run `git lfs pull`.")


def reading(path: Path, form: str) -> AbstractContextManager[None]:
    """A file that its library cannot load is bad input, not a failure of the model."""
    refuse_pointer(path)
    return tools.explained(
        f"{path}: cannot load this as {form}", "Check the model's `type`, or export it again."
    )


def stated_input(model: wb.Model, shape: Sequence[Any]) -> dict[str, Any]:
    """A network's `preprocessing` and `fixed_batch`, from its input's shape. Only ints are fixed."""
    fixed = [length if type(length) is int and length > 0 else None for length in shape]
    if len(fixed) != 4 or not {fixed[1], fixed[3]} & {3, None}:
        raise wb.InputError(
            f"The model takes shape {list(shape)}, not a batch of three-channel images. "
            "Wrap it in a function, and write `type: callable`."
        )
    layout = "nhwc" if fixed[3] == 3 and fixed[1] != 3 else "nchw"
    height, width = fixed[1:3] if layout == "nhwc" else fixed[2:]
    keys: dict[str, Any] = {"layout": layout}
    if height and width:
        if model.height and (model.height, model.width) != (height, width):
            raise wb.InputError(
                f"The model's file fixes its input at height {height} and width {width}. "
                "Remove `height` and `width` from the suite."
            )
        keys |= {"height": height, "width": width}
    return {"preprocessing": keys, "fixed_batch": fixed[0]}
