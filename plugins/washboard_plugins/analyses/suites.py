"""The files that an analysis writes for other programs."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import washboard as wb
from washboard import tools

_INHERITED = ("plugins", "task", "dataset", "model", "metrics", "seed")


def write_json(file: Path, content: Mapping[str, Any]) -> None:
    tools.write_file(file, json.dumps(content, indent=1, allow_nan=False) + "\n")


def write_suite(
    file: Path,
    suite: wb.Suite,
    command: wb.SuiteCommand,
    description: str,
    scenarios: Mapping[str, Any],
) -> None:
    """Write a suite that extends `suite` with other scenarios, and with the command's changes."""
    written: dict[str, Any] = {"metrics": [], "plugins": []} | suite.as_written()
    written |= {name: _as_written(keys) for name, keys in suite.sections.items()}
    notes = [
        "The gates and baseline of the suite analysed were for other conditions: add your own."
    ]
    for key, loader in (("model", suite.require_model().model), ("dataset", suite.dataset.dataset)):
        if loader.name == "object":
            notes.append(f"The {key} was a Python object: pass it again, as {key}=...")
            del written[key]["type"]
            # An object takes its preprocessing from the model that it replaces.
            replaced = getattr(loader, "replaces", None)
            if replaced:
                written[key] = replaced.as_written() | written[key]
    keys = [*_INHERITED, *suite.sections]
    changed = _changed_by(command) if suite.file else keys
    own = {key: written[key] for key in keys if key in changed}
    document = {"extends": _name_to_extend(command, suite), "description": description, **own}
    document |= {"scenarios": dict(scenarios), "baseline": None, "gates": []}
    comments = "".join(f"# {note}\n" for note in notes)
    tools.write_file(file, comments + tools.as_yaml(tools.portable(document, file.parent)))


def _as_written(keys: wb.Options) -> dict[str, Any]:
    if isinstance(keys, wb.Plugin):
        return keys.as_written()
    return keys.model_dump(mode="json", exclude_unset=True)


def _changed_by(command: wb.SuiteCommand) -> list[str]:
    """The top-level keys that `--set` or another option has changed."""
    assigned = [change.partition("=")[0].partition(".")[0].strip() for change in command.set]
    given = [key for key in ("model", "dataset") if getattr(command, key) is not None]
    return [*assigned, *given, *(["plugins"] if command.plugins else [])]


def _name_to_extend(command: wb.SuiteCommand, suite: wb.Suite) -> str | None:
    if suite.file is None:
        return None
    is_bundled = command.suite == suite.file.stem
    return suite.file.stem if is_bundled else str(suite.file)
