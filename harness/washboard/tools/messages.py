"""Helpers that make an error name its place, its cause and its fix."""

import difflib
import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType

from washboard.errors import InputError, PluginError, WashboardError


@contextmanager
def blame(culprit: str) -> Iterator[None]:
    """Report whatever the user's code raises as a failure of `culprit`."""
    try:
        yield
    except WashboardError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"{culprit}: {type(error).__name__}: {error}") from error


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` in front of an input error's message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


@contextmanager
def explained(
    problem: str, fix: str, errors: tuple[type[Exception], ...] = (Exception,)
) -> Iterator[None]:
    """Report a library's failure as bad input, with the first line of its message as the cause."""
    try:
        yield
    except errors as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(f"{problem}: {cause}. {fix}") from error


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else lists them."""
    names = sorted(known)
    nearest = difflib.get_close_matches(word, names, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {abridge(names, 40)}."


def abridge(items: Iterable[object], most: int = 8) -> str:
    """The first few items, and how many are left."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def require(module: str, distribution: str | None = None) -> ModuleType:
    """Import an optional dependency, or give the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        if error.name != package:
            raise
        name = distribution or package
        raise InputError(f"This needs {name}. Install it: pip install {name}") from error
