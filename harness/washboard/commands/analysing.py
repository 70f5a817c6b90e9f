"""What the analyses' commands share: their folder, and the suites that they write."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from washboard.analysis.study import Analysis, Study
from washboard.commands.options import SuiteOptions, output_folder
from washboard.errors import InputError
from washboard.plan import Plan
from washboard.running.manifest import check_same_run, describe, fingerprint
from washboard.running.runner import Runner
from washboard.running.settings import Settings
from washboard.store import MANIFEST, RECORDS, StoredRun, write_manifest
from washboard.suite.dataset_objects import DatasetObject
from washboard.suite.document import BUNDLED
from washboard.suite.model_objects import ModelObject
from washboard.suite.suite import Suite
from washboard.suite.writing import as_yaml
from washboard.tools.files import claim, refuse_to_replace, write_file

REPORT, ANALYSIS = "report.html", "analysis.json"


@contextmanager
def open_model(plan: Plan, settings: Settings) -> Iterator[Runner]:
    """A runner without the suite's scenarios and gates, since an analysis chooses its own."""
    with Runner.open(
        plan.with_suite(replace(plan.suite, scenarios={}, gates=())), settings
    ) as bare:
        yield bare


@contextmanager
def open_study(
    command: str, plan: Plan, settings: Settings, out: str | Path | None, *outputs: str
) -> Iterator[Study]:
    """Check the whole suite, and claim a folder. The study's own is inside that one."""
    with open_model(plan, settings) as runner:
        with runner.under(plan.suite.scenarios) as whole:
            name = f"{plan.suite.name}-{command}"
            folder = output_folder(out, name, fingerprint(describe(whole)))
        rounds, manifest = folder / f"{command}-rounds", describe(runner)
        with claim(folder):
            if not rounds.exists():
                refuse_to_replace(
                    folder, (REPORT, ANALYSIS, MANIFEST, *outputs), f"from `{command}`"
                )
            if any(rounds.glob(f"*/{RECORDS}/*.parquet")):
                check_same_run(StoredRun.open(rounds).manifest, manifest, folder)
            write_manifest(rounds, manifest)
            yield Study(runner, rounds)


def write_analysis(folder: Path, result: Analysis, page: str) -> None:
    write_file(folder / REPORT, page)
    write_file(folder / ANALYSIS, result.model_dump_json(indent=1) + "\n")


def write_json(file: Path, content: Mapping[str, Any]) -> None:
    write_file(file, json.dumps(content, indent=1, allow_nan=False) + "\n")


def require_between(flag: str, value: int, low: int, high: int) -> None:
    if not low <= value <= high:
        raise InputError(f"{flag} {value}: give {low} to {high}.")


def write_suite(
    file: Path, suite: Suite, options: SuiteOptions, description: str, scenarios: Mapping[str, Any]
) -> None:
    """A suite that extends `suite`, with other scenarios and whatever `options` changed in it."""
    written: dict[str, Any] = suite.as_written() | {"train": _training(suite)}
    changed = {one.partition("=")[0].partition(".")[0].strip() for one in options.get("set", ())}
    changed |= {key for key in ("model", "dataset", "plugins") if options.get(key) is not None}
    notes = [
        "The gates and baseline of the suite analysed were for other conditions: add your own."
    ]
    loaders = {"model": suite.require_model().model, "dataset": suite.dataset.dataset}
    for key, loader in loaders.items():
        if isinstance(loader, ModelObject | DatasetObject):
            notes.append(f"The {key} was a Python object: pass it again, as {key}=...")
            del written[key]["type"]
            if replaced := getattr(loader, "replaces", None):  # it has that model's preprocessing
                written[key] = replaced.as_written() | written[key]
    own = {
        key: written.get(key, [] if key in {"metrics", "plugins"} else None)
        for key in ("plugins", "task", "dataset", "model", "metrics", "seed", "train")
        if key in changed or (suite.file is None and written.get(key) is not None)
    }
    parent = suite.file and (suite.file.stem if suite.file.parent == BUNDLED else str(suite.file))
    document = {"extends": parent, "description": description, **own, "scenarios": dict(scenarios)}
    document |= {"baseline": None, "gates": []}
    write_file(file, "".join(f"# {note}\n" for note in notes) + as_yaml(document))


def _training(suite: Suite) -> dict[str, Any] | None:
    if suite.train is None:
        return None
    keys = vars(suite.train).items()
    return {key: one.as_written() if hasattr(one, "as_written") else one for key, one in keys}
