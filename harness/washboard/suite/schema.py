"""The JSON Schema of a suite, for editors. It covers whichever plugins are installed."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from washboard.api.command import Command
from washboard.api.dataset import Dataset
from washboard.api.metric import Metric
from washboard.api.model import Model
from washboard.api.perturbation import Bundle, Perturbation
from washboard.api.plugin import Plugin, summary_of
from washboard.api.task import Task
from washboard.registry import Registry
from washboard.suite.command_sections import commands_with_sections
from washboard.suite.conditions import Selection
from washboard.suite.gates import Gate
from washboard.suite.slices import Slice
from washboard.suite.suite import SuiteKeys

Schema = dict[str, Any]
Classes = Sequence[type[BaseModel]]


def suite_schema(registry: Registry) -> Schema:
    dataset_keys, model_keys = _task_keys(registry, "dataset"), _task_keys(registry, "model")
    plugins = _plugins(registry)
    classes: Classes = [SuiteKeys, Gate, Slice, Selection, *plugins, *dataset_keys, *model_keys]
    parts = _Parts(registry, classes)
    sections = {
        "task": parts.choice(Task),
        "dataset": parts.choice(Dataset, dataset_keys),
        "model": parts.choice(Model, model_keys),
        "metrics": _list_of(parts.choice(Metric)),
        "scenarios": {
            "type": "object",
            "additionalProperties": _list_of(parts.choice(Perturbation, [Selection])),
        },
        "slices": _list_of({"anyOf": [{"type": "string"}, parts.reference(Slice)]}),
        "gates": _list_of(parts.reference(Gate)),
    }
    suite = parts.definition(SuiteKeys)
    for name, section in sections.items():
        suite["properties"][name] |= section
    for name, command in commands_with_sections(registry).items():
        suite["properties"][name] = parts.command_section(command)
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **suite,
        "title": "Washboard suite",
        "$defs": parts.definitions_without([SuiteKeys, *plugins]),
    }


def _task_keys(registry: Registry, section: str) -> Classes:
    """Return each task's class of the keys that it adds to a section."""
    return [type(task.model_fields[section].default) for task in registry.all(Task)]


def _plugins(registry: Registry) -> Classes:
    """Return every plugin that a suite can name, with the commands that have a section in it."""
    kinds = (Task, Dataset, Model, Metric, Perturbation)
    plugins: list[type[BaseModel]] = [cls for kind in kinds for cls in registry.all(kind)]
    for command in commands_with_sections(registry).values():
        keys = command.suite_keys
        assert keys is not None
        plugins += [command, *(registry.all(keys) if issubclass(keys, Plugin) else [keys])]
    return plugins


def _list_of(items: Schema) -> Schema:
    return {"type": "array", "items": items}


class _Parts:
    """Pydantic's schema of each class, and the parts of a suite's schema that are made of those."""

    def __init__(self, registry: Registry, classes: Classes) -> None:
        self._registry = registry
        self._references, whole = models_json_schema([(cls, "validation") for cls in classes])
        self._definitions = whole["$defs"]

    def reference(self, cls: type[BaseModel]) -> Schema:
        return self._references[cls, "validation"]

    def definition(self, cls: type[BaseModel]) -> Schema:
        return self._definitions[self._name(cls)]

    def definitions_without(self, inlined: Classes) -> Schema:
        names = set(map(self._name, inlined))
        return {name: schema for name, schema in self._definitions.items() if name not in names}

    def choice(self, kind: type[Plugin], further_keys: Classes = ()) -> Schema:
        """Describe a plugin's name, or a mapping whose `type` decides its other keys."""
        cases = []
        for cls in self._registry.all(kind):
            own = {"type": {"description": summary_of(cls)}}
            then = {
                "properties": self._properties([cls, *further_keys]) | own,
                "required": self.definition(cls).get("required", []),
                "additionalProperties": False,
            }
            cases.append({"if": {"properties": {"type": {"const": cls.name}}}, "then": then})
        names = [cls.name for cls in self._registry.all(kind)]
        if kind is Perturbation:
            names += [cls.name for cls in self._registry.all(Bundle)]
        # Any name is allowed, since the suite's own plugin files may add more.
        name = {"type": "string", "examples": names}
        mapping = {"type": "object", "required": ["type"], "properties": {"type": name}}
        return {"anyOf": [name, mapping | {"allOf": cases}]}

    def command_section(self, command: type[Command]) -> Schema:
        keys = command.suite_keys
        assert keys is not None
        if issubclass(keys, Plugin):
            return self.choice(keys)
        section, flags = self.definition(keys), self.definition(command)["properties"]
        options = {name: flags[name] for name in command.section_options()}
        return section | {"properties": section["properties"] | options}

    def _name(self, cls: type[BaseModel]) -> str:
        return self.reference(cls)["$ref"].rpartition("/")[2]

    def _properties(self, classes: Classes) -> Schema:
        """Where several classes declare one key, any of their forms will do."""
        forms: dict[str, list[Schema]] = {}
        for cls in classes:
            for name, form in self.definition(cls)["properties"].items():
                forms.setdefault(name, []).append(form)
        return {
            name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()
        }
