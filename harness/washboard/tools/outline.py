"""A hash of whatever can be read of any object, to tell apart models that have no fingerprint."""

import functools
import types
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePath
from typing import Any

from washboard.tools.fingerprint import digest, digest_or_none

_DEEPEST = 40


def outline(value: Any) -> str:
    """Hash what can be read of an object. Unequal hashes prove a change; equal ones prove nothing."""
    return _outline(value, {}, 0)


def _outline(value: Any, seen: dict[int, tuple[Any, str]], depth: int) -> str:
    if depth > _DEEPEST or isinstance(value, type | types.ModuleType | PurePath):
        return ""
    if id(value) not in seen:
        seen[id(value)] = value, ""  # this ends a cycle, and keeps the id from being used again
        parts = [_outline(part, seen, depth + 1) for part in _parts(value)]
        if isinstance(value, set | frozenset):
            parts.sort()
        seen[id(value)] = value, digest(type(value).__name__, parts or digest_or_none(value))
    return seen[id(value)][1]


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, types.FunctionType):
        yield from (value.__code__, value.__defaults__, value.__kwdefaults__)
        for cell in value.__closure__ or ():
            with suppress(ValueError):  # the variable has no value yet
                yield cell.cell_contents
        used = (value.__globals__.get(name) for name in value.__code__.co_names)
        # A library's functions lead to all of the library.
        yield from (part for part in used if not _imported(part, value.__module__))
    elif isinstance(value, types.CodeType):
        yield from (value.co_code, value.co_names, value.co_consts)
    elif isinstance(value, types.MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list | tuple | set | frozenset):
        yield from value
    else:
        yield from getattr(value, "__dict__", {}).items()


def _imported(value: Any, module: str) -> bool:
    return isinstance(value, types.FunctionType) and value.__module__ != module
