"""Recognises a model and a dataset, and writes their suite's text."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import washboard as wb
from washboard import tools
from washboard_plugins.init._interview import Interview

Reader = TypeVar("Reader", wb.Model, wb.Dataset)

_HEAD = """\
# Run it with `washboard run {name}`. Paths are relative to this file.
# `washboard list NAME` shows all the options of a type.

extends: quick  # 16 conditions; `washboard list suites` shows larger sets
"""
_TAIL = """
# Your own conditions replace those of `extends`:
# scenarios:
#   weather: [fog, {type: snow, levels: [1, 3]}]

# To catch regressions, uncomment this, run `washboard baseline` on this suite, and commit that file.
# baseline: baseline.parquet
"""


def draft(registry: wb.Registry, interview: Interview, model: str, data: Path, file: Path) -> str:
    tasks = [task.name for task in registry.all(wb.Task)]
    if interview.known("task") in tasks:
        tasks = [interview.known("task")]
    loader, model_keys = _recognise(registry, interview, wb.Model, model, tasks)
    tasks = [task for task in tasks if loader.serves(task)]
    reader, dataset_keys = _recognise(registry, interview, wb.Dataset, data, tasks)
    tasks = [task for task in tasks if reader.serves(task)]
    if not tasks:
        raise wb.InputError(f"A {loader.name} model and a {reader.name} dataset share no task.")
    chosen = interview.choose("task", tasks)
    task = registry.get(wb.Task, chosen["type"] if isinstance(chosen, dict) else chosen)
    text = _HEAD.format(name=file.name) + f"task: {_as_yaml(chosen, file.parent)}\n"
    if registry.files:
        text += f"plugins: {_as_yaml(list(registry.files), file.parent)}\n"
    for section, plugin, keys in (("dataset", reader, dataset_keys), ("model", loader, model_keys)):
        groups = [type(task.model_fields[section].default), plugin]
        for options in groups:
            interview.complete(section, options, {*keys, *plugin.known_keys})
        keys = {"type": plugin.name} | keys | (interview.known(section) or {})
        text += f"\n{section}:\n" + _commented(keys, groups, file.parent)
    return text + _TAIL


def _recognise(
    registry: wb.Registry, interview: Interview, kind: type[Reader], source: Any, tasks: list[str]
) -> tuple[type[Reader], dict[str, Any]]:
    """The plugin that reads a model or a dataset, and the keys that its files tell."""
    plugins = {plugin.name: plugin for plugin in registry.all(kind)}
    guesses = {name: plugin.recognise(source) for name, plugin in plugins.items()}
    found = {name: keys for name, keys in guesses.items() if keys is not None}
    # A format for particular tasks says more than one for any, and most if it fits these tasks.
    particular = [name for name in found if plugins[name].tasks]
    fitting = [name for name in particular if any(map(plugins[name].serves, tasks))]
    choices = fitting or particular or list(found) or list(plugins)
    plugin = registry.get(kind, interview.choose(f"{kind.kind}.type", choices))
    fallback = (
        {"path": Path(source).expanduser().resolve()} if "path" in plugin.model_fields else {}
    )
    return plugin, found.get(plugin.name, fallback)


def _commented(keys: dict[str, Any], groups: Sequence[type[wb.Options]], folder: Path) -> str:
    """The keys, then the unused ones as comments."""
    described: dict[str, str] = {}
    paths: set[str] = set()
    for options in groups:
        described |= wb.describe_options(options)
        fields = options.model_fields
        paths |= {name for name in fields if "Path" in str(fields[name].annotation)}
    lines = []
    for name, value in keys.items():
        is_path = name in paths and isinstance(value, str) and Path(value).expanduser().exists()
        lines.append(f"  {name}: {_as_yaml(Path(value) if is_path else value, folder)}")
    lines += [f"  # {name}:  {text}" for name, text in described.items() if name not in keys]
    return "\n".join(lines) + "\n"


def _as_yaml(value: Any, folder: Path) -> str:
    # Inside a list, whose brackets are then cut off, a lone value gets no end-of-document mark.
    return tools.as_yaml([_portable(value, folder)], one_line=True).strip()[1:-1]


def _portable(value: Any, folder: Path) -> Any:
    """The value with its paths relative to the suite's folder."""
    if isinstance(value, dict):
        return {key: _portable(item, folder) for key, item in value.items()}
    if isinstance(value, list):
        return [_portable(item, folder) for item in value]
    if isinstance(value, wb.CodeReference):
        is_file = isinstance(value.module, Path)
        return f"{_portable(value.module, folder)}:{value.attribute}" if is_file else str(value)
    names_a_file = isinstance(value, str) and {".", "/"} & set(value) and Path(value).is_file()
    if isinstance(value, Path) or names_a_file:
        return Path(os.path.relpath(Path(value).expanduser(), folder)).as_posix()
    return value
