"""The JSON Schema of a suite, for editors. It covers whichever plugins are installed."""

import inspect
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from washboard.api.command import Command
from washboard.api.dataset import Dataset
from washboard.api.metric import Metric
from washboard.api.model import Model
from washboard.api.perturbation import Bundle, Perturbation
from washboard.api.plugin import Plugin
from washboard.api.task import Task
from washboard.registry import Registry
from washboard.suite.command_sections import commands_with_sections
from washboard.suite.conditions import Selection
from washboard.suite.gates import Gate
from washboard.suite.slices import Slice
from washboard.suite.suite import SuiteKeys

Schema = dict[str, Any]


def suite_schema(registry: Registry) -> Schema:
    tasks = registry.all(Task)
    added: dict[str, list[type[BaseModel]]] = {
        section: [type(task.model_fields[section].default) for task in tasks]
        for section in ("dataset", "model")
    }
    plugins: list[type[BaseModel]] = [
        cls for kind in (Task, Dataset, Model, Metric, Perturbation) for cls in registry.all(kind)
    ]
    commands = commands_with_sections(registry)
    for command in commands.values():
        keys = command.suite_keys
        assert keys is not None
        plugins += [command, *(registry.all(keys) if issubclass(keys, Plugin) else [keys])]
    classes: list[type[BaseModel]] = [
        SuiteKeys,
        Gate,
        Slice,
        Selection,
        *plugins,
        *added["dataset"],
        *added["model"],
    ]
    references, whole = models_json_schema([(cls, "validation") for cls in classes])
    definitions = whole["$defs"]

    def name_of(cls: type[BaseModel]) -> str:
        return references[cls, "validation"]["$ref"].rpartition("/")[2]

    def take(cls: type[BaseModel]) -> Schema:
        return definitions[name_of(cls)]

    def keys_of(models: list[type[BaseModel]]) -> Schema:
        """Where several declare one key, any of their forms will do."""
        forms: dict[str, list[Schema]] = {}
        for model in models:
            for name, form in take(model)["properties"].items():
                forms.setdefault(name, []).append(form)
        return {
            name: found[0] if len(found) == 1 else {"anyOf": found} for name, found in forms.items()
        }

    def choice(kind: type[Plugin], extra: list[type[BaseModel]]) -> Schema:
        """A mapping whose `type` decides its other keys."""
        cases = []
        for cls in registry.all(kind):
            own = {"type": {"description": (inspect.getdoc(cls) or "").partition("\n")[0]}}
            then = {
                "properties": keys_of([cls, *extra]) | own,
                "required": take(cls).get("required", []),
                "additionalProperties": False,
            }
            cases.append({"if": {"properties": {"type": {"const": cls.name}}}, "then": then})
        # Any name is allowed, since the suite's own plugin files may add more.
        names = [cls.name for cls in registry.all(kind)]
        names += [cls.name for cls in registry.all(Bundle)] if kind is Perturbation else []
        name = {"type": "string", "examples": names}
        mapping = {"type": "object", "required": ["type"], "properties": {"type": name}}
        return {"anyOf": [name, mapping | {"allOf": cases}]}

    def command_section(command: type[Command]) -> Schema:
        keys, every = command.suite_keys, take(command)["properties"]
        assert keys is not None
        if issubclass(keys, Plugin):
            return choice(keys, [])
        options = {name: every[name] for name in command.section_options()}
        return take(keys) | {"properties": take(keys)["properties"] | options}

    sections = {
        "task": choice(Task, []),
        "dataset": choice(Dataset, added["dataset"]),
        "model": choice(Model, added["model"]),
        "metrics": {"type": "array", "items": choice(Metric, [])},
        "scenarios": {
            "type": "object",
            "additionalProperties": {"type": "array", "items": choice(Perturbation, [Selection])},
        },
        "slices": {
            "type": "array",
            "items": {"anyOf": [{"type": "string"}, references[Slice, "validation"]]},
        },
        "gates": {"type": "array", "items": references[Gate, "validation"]},
    }
    suite = take(SuiteKeys)
    for name, section in sections.items():
        suite["properties"][name] |= section
    for name, command in commands.items():
        suite["properties"][name] = command_section(command)
    inlined = {name_of(cls) for cls in classes if cls is SuiteKeys or cls in plugins}
    kept = {name: definition for name, definition in definitions.items() if name not in inlined}
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, **suite, "title": "Washboard suite", "$defs": kept}
