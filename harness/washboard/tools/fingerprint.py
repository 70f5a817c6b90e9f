"""Content hashes, so that changed weights, images, labels, options or code never match."""

import dataclasses
import hashlib
import inspect
import sys
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any

import numpy as np
from pydantic import BaseModel

from washboard.errors import InputError
from washboard.tools.code import source_files
from washboard.tools.code_folder import CodeFolder


class Opaque(Exception):
    """Something whose content cannot be read, such as a closure."""


class Serialised:
    """Stands for a value in several digests, and reads it only once."""

    def __init__(self, value: Any) -> None:
        self.pieces = list(_pieces(value))


def digest(*values: Any) -> str:
    """A hash of plain data, arrays, options and files. Files count by content, never by place."""
    state = hashlib.sha256()
    for piece in _pieces(values):
        state.update(len(piece).to_bytes(8))
        state.update(piece)
    return state.hexdigest()


def short_digest(*values: Any) -> str:
    """The first 64 bits of `digest`, for keys that are stored many times."""
    return digest(*values)[:16]


def digest_or_none(*values: Any) -> str | None:
    try:
        return digest(*values)
    except Opaque:
        return None


def code_digest(*values: Any) -> str | None:
    """A hash of the code behind plugins, and behind any plugins among their options."""
    classes = {base for cls in _classes(values) for base in cls.__mro__}
    try:
        return digest(sorted({_class_digest(cls) for cls in classes if issubclass(cls, BaseModel)}))
    except Opaque:
        return None


def _classes(value: Any) -> Iterator[type]:
    if isinstance(value, BaseModel):
        yield type(value)
    if not isinstance(value, type):
        for member in value if isinstance(value, list | tuple) else _fields(value).values():
            yield from _classes(member)


def _class_digest(cls: type) -> str:
    top = cls.__module__.partition(".")[0]
    if top in sys.stdlib_module_names or top in {"pydantic", "torch"}:
        return ""
    module = cls.__module__ if CodeFolder.holding(top) else top
    code = _module_digest(module) if top in sys.modules else ""
    if not code:
        raise Opaque(cls)
    return code


@lru_cache(maxsize=256)
def _module_digest(module: str) -> str:
    """The hash is cached, because it stands for the code that this process has loaded."""
    files = source_files(module)
    return digest(files) if files else ""


def _fields(value: Any) -> dict[str, Any]:
    if isinstance(value, BaseModel):
        # Without the defaults, a baseline still matches after a plugin gains an option.
        given = {name: getattr(value, name) for name in value.model_fields_set}
        fields = type(value).model_fields
        return {
            name: option
            for name, option in given.items()
            if (option == fields[name].default) is not True  # an array compares to an array
        }
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return {}


def _pieces(value: Any) -> Iterator[bytes | memoryview]:
    torch = sys.modules.get("torch")
    if isinstance(value, float):
        yield float.__repr__(value).removesuffix(".0").encode()  # 1 and 1.0 are one value
    elif value is None or isinstance(value, int | bytes | Enum | range | slice):
        yield repr(value).encode()
    elif isinstance(value, str):
        yield b"'" + value.encode(errors="backslashreplace")
    elif isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        yield f"{value.dtype}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, Path):
        yield _path_digest(value).encode()
    elif isinstance(value, PurePath):
        yield value.as_posix().encode()
    elif isinstance(value, Serialised):
        yield from value.pieces
    elif hasattr(value, "__fingerprint__"):
        yield from _pieces(value.__fingerprint__())
    elif isinstance(value, Mapping):
        yield from _pieces(sorted(value.items(), key=lambda item: repr(item[0])))
    elif isinstance(value, set | frozenset):
        yield from _pieces(sorted(value, key=repr))
    elif isinstance(value, list | tuple):
        yield f"[{len(value)}".encode()
        for member in value:
            yield from _pieces(member)
    elif torch and isinstance(value, torch.Tensor):
        raw = value.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy()
        yield from _pieces((str(value.dtype), tuple(value.shape), raw))
    elif torch and isinstance(value, torch.nn.Module):
        state = {name: item for name, item in vars(value).items() if name != "training"}
        yield from _pieces((type(value).__name__, _class_digest(type(value)), state))
    elif not inspect.isclass(value) and (isinstance(value, BaseModel) or _fields(value)):
        # Stored baselines hash a plugin that was given no options with True in their place.
        yield from _pieces((getattr(type(value), "name", None), _fields(value) or True))
    else:
        raise Opaque(value)


def _path_digest(path: Path) -> str:
    try:
        if path.is_dir():
            files = (file for file in path.glob("**/*") if file.is_file())
            return digest({file.relative_to(path).as_posix(): file for file in files})
        status = path.stat()
        return _file_digest(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error


@lru_cache(maxsize=1 << 14)
def _file_digest(path: Path, *_version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
