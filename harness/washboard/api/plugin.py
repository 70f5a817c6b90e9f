"""The base of every plugin, and the one hook that lists them."""

import importlib
import inspect
import pkgutil
from typing import Any, ClassVar

import pluggy

from washboard.api.options import Options

hookspec = pluggy.HookspecMarker("washboard")
hookimpl = pluggy.HookimplMarker("washboard")


class Plugin(Options):
    """A named class whose fields are its suite options and whose docstring is its help."""

    kind: ClassVar[str]
    name: ClassVar[str]

    @classmethod
    def serves(cls, task: str) -> bool:
        """Whether it fits the task of this name. A plugin that names no `tasks` fits any."""
        tasks = getattr(cls, "tasks", ())
        return not tasks or task in tasks

    def as_written(self) -> dict[str, Any]:
        """The suite section that gives this plugin, with absolute paths."""
        return {"type": self.name, **self.model_dump(mode="json", exclude_unset=True)}


@hookspec
def washboard_plugins() -> list[type[Plugin]]:
    """Return the plugin classes that this module offers."""
    raise NotImplementedError


def summary_of(plugin: type[Plugin]) -> str:
    """Return the first paragraph of a plugin's docstring, on one line."""
    paragraph = inspect.cleandoc(plugin.__doc__ or "").partition("\n\n")[0]
    return " ".join(paragraph.split())


def plugins_in(package: str) -> list[type[Plugin]]:
    """Every named plugin class in a package's modules. A module named `_x` is not imported."""
    found: list[type[Plugin]] = []
    for entry in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        if entry.name.rpartition(".")[2].startswith("_"):
            continue
        module = importlib.import_module(entry.name)
        found += [
            item
            for item in vars(module).values()
            if inspect.isclass(item)
            and issubclass(item, Plugin)
            and item.__module__ == entry.name
            and "name" in vars(item)
        ]
        if entry.ispkg:
            found += plugins_in(entry.name)
    return found
