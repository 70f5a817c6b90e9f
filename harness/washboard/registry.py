"""Finds plugins: those of installed packages, and those in the user's files."""

import inspect
import warnings
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import pluggy

from washboard.api import plugin as hooks
from washboard.api.command import Command
from washboard.api.plugin import Plugin
from washboard.errors import InputError, PluginError
from washboard.tools.code import import_file
from washboard.tools.messages import blame, suggest

Kind = TypeVar("Kind", bound=Plugin)


class PluginWarning(UserWarning):
    """An installed plugin could not be loaded."""


class Registry:
    """The plugin classes that one suite can name."""

    def __init__(
        self, extra: Iterable[str | Path | type[Plugin]] = (), *, for_commands: bool = False
    ) -> None:
        """`extra` holds Python files that offer plugins, or plugin classes themselves.

        With `for_commands`, the entry point group `washboard.no_commands` is not imported.
        """
        extra = list(extra)
        files = (entry for entry in extra if isinstance(entry, str | Path))
        self.files = tuple(dict.fromkeys(Path(file).expanduser().resolve() for file in files))
        self.broken: list[str] = []
        self._classes: dict[tuple[str, str], type[Plugin]] = {}
        groups = ["washboard"] if for_commands else ["washboard.no_commands", "washboard"]
        for entry in (entry for group in groups for entry in entry_points(group=group)):
            try:
                with blame(f"The plugin '{entry.name}' ({entry.value}) failed to load"):
                    offered = _offered(entry.load(), entry.value)
            except (InputError, PluginError) as error:
                self.broken.append(str(error))
                warnings.warn(str(error), PluginWarning, stacklevel=2)
            else:
                self._add(offered)
        for file in self.files:
            with blame(f"The plugin file {file} failed to load"):
                self._add(_offered(import_file(file), file))
        self._add(entry for entry in extra if isinstance(entry, type))

    def all(self, kind: type[Kind]) -> list[type[Kind]]:
        """In the order in which they were offered."""
        return [cls for cls in self._classes.values() if issubclass(cls, kind)]

    def find(self, kind: type[Kind], name: object) -> type[Kind] | None:
        return next((cls for cls in self.all(kind) if cls.name == name), None)

    def get(self, kind: type[Kind], name: object) -> type[Kind]:
        found = self.find(kind, name)
        if found:
            return found
        known = [key for space, key in self._classes if space == _namespace(kind)]
        message = f"there is no {kind.kind} '{name}'. {suggest(str(name), known)}"
        own = "If it is your own, list its file under `plugins`."
        raise InputError(" ".join([message, *(self.broken or [own])]))

    def _add(self, classes: Iterable[type[Plugin]]) -> None:
        for cls in classes:
            key = _namespace(cls), cls.name
            first = self._classes.setdefault(key, cls)
            if first is cls or _are_copies(first, cls):
                self._classes[key] = cls  # a listed file wins over its installed copy
            else:
                raise InputError(
                    f"Two plugins have the {cls.kind} name '{cls.name}': {_origin(first)} and "
                    f"{_origin(cls)}. Rename one, or stop loading it."
                )


def installed_name(name: str) -> Any:
    """What an installed package adds to `washboard`: a name of its own, or a command's twin."""
    for entry in entry_points(group="washboard.names", name=name):
        return entry.load()
    for command in Registry(for_commands=True).all(Command):
        twin = command.twin()
        if twin.__name__ == name:
            return twin
    raise AttributeError(f"module 'washboard' has no attribute '{name}'")


def _offered(module: ModuleType, origin: object) -> list[type[Plugin]]:
    manager = pluggy.PluginManager("washboard")
    manager.add_hookspecs(hooks)
    manager.register(module)
    answers = manager.hook.washboard_plugins()
    if not answers:
        raise InputError(
            f"{origin} offers no plugins. Give it a function washboard_plugins(), marked "
            "@wb.hookimpl, that returns a list of its classes."
        )
    classes = [cls for answer in answers for cls in answer]
    for cls in classes:
        if not (inspect.isclass(cls) and issubclass(cls, Plugin) and hasattr(cls, "name")):
            raise InputError(
                f"{origin}: {cls!r} is not a plugin class with a `name`. Subclass "
                "wb.Perturbation or another kind, write `name = ...` with no type, and return "
                "the class itself."
            )
    return classes


def _namespace(cls: type[Plugin]) -> str:
    """A scenario names bundles and perturbations alike, so they share their names."""
    return "perturbation" if cls.kind == "bundle" else cls.kind


def _are_copies(first: type, second: type) -> bool:
    """Whether they are one class in two files of equal content, as installing a plugin leaves."""
    ours, theirs = _file_of(first), _file_of(second)
    if ours is None or theirs is None or ours == theirs:
        return False
    return first.__qualname__ == second.__qualname__ and ours.read_bytes() == theirs.read_bytes()


def _file_of(cls: type) -> Path | None:
    file = getattr(inspect.getmodule(cls), "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def _origin(cls: type) -> str:
    return f"{cls.__name__} in {_file_of(cls) or cls.__module__}"
