"""`list`: what a suite can name."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from washboard.api.plugin import Plugin, summary_of
from washboard.api.task import Task
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.suite.document import BUNDLED, bundled_names
from washboard.suite.yaml_reading import parse
from washboard.tools.messages import suggest


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    summary: str
    plugin: type[Plugin] | None = None


def catalogue(only: str | None, plugins: Iterable[str | Path | type[Plugin]]) -> list[Entry]:
    """Every plugin and bundled suite, or those of one kind or name."""
    entries = [
        Entry(cls.kind, cls.name, summary_of(cls), cls) for cls in Registry(plugins).all(Plugin)
    ]
    entries += [
        Entry("suite", name, _description(BUNDLED / f"{name}.yaml")) for name in bundled_names()
    ]
    entries.sort(key=lambda entry: (entry.kind, entry.name))
    if only is None:
        return entries
    chosen = [entry for entry in entries if only in {entry.kind, f"{entry.kind}s", entry.name}]
    if chosen:
        return chosen
    known = {word for entry in entries for word in (entry.kind, entry.name)}
    raise InputError(f"There is no kind or plugin '{only}'. {suggest(only, known)}")


def listing(entries: Sequence[Entry], detailed: str | None) -> str:
    """The entries by kind, with the options of the one that is named `detailed`."""
    width = max(len(entry.name) for entry in entries)
    lines = []
    for kind, members in groupby(entries, lambda entry: entry.kind):
        lines.append(f"{kind}:")
        for entry in members:
            lines.append(f"  {entry.name:{width}}  {entry.summary}")
            if entry.name == detailed and entry.plugin:
                lines += [f"    {key}: {text}" for key, text in details(entry.plugin).items()]
    return "\n".join(lines)


def _description(suite: Path) -> str:
    return str(parse(suite.read_text("utf-8"), suite).get("description", ""))


def details(plugin: type[Plugin]) -> dict[str, str]:
    """A plugin's levels or members, then its options."""
    found = {}
    levels, members = getattr(plugin, "levels", None), getattr(plugin, "members", None)
    if levels:
        listed = ", ".join(f"{level:g}" for level in levels)
        found["levels"] = f"{listed} ({getattr(plugin, 'unit', '')})"
    if members:
        found["members"] = ", ".join(
            member if isinstance(member, str) else member.get("as", member["type"])
            for member in members
        )
    return found | describe_options(plugin)


def describe_options(options: type[BaseModel]) -> dict[str, str]:
    """Each key with its description and default. A task's keys for other sections are dotted."""
    described: dict[str, str] = {}
    for name, field in options.model_fields.items():
        if field.exclude:
            continue
        if issubclass(options, Task) and name in Task.model_fields:
            inner = describe_options(type(field.default))
            described |= {f"{name}.{key}": text for key, text in inner.items()}
            continue
        described[field.alias or name] = f"{field.description or ''} {_default_of(field)}".strip()
    return described


def _default_of(field: FieldInfo) -> str:
    if field.is_required():
        return "Required."
    default = to_jsonable_python(field.get_default(call_default_factory=True), fallback=str)
    holds_only_nulls = isinstance(default, dict) and all(part is None for part in default.values())
    if default in (None, "", []) or holds_only_nulls:
        return "" if field.description else "Optional."
    return f"Default: {'1/255' if default == 1 / 255 else json.dumps(default)}."
