"""The options of the core's commands, and their Python twins."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PositiveInt

from washboard.api.command import Command, Flag, Runnable
from washboard.api.options import Options
from washboard.commands.long_command import LongCommand
from washboard.commands.suite_command import SuiteCommand
from washboard.tools.console import say

if TYPE_CHECKING:
    from washboard.commands.catalogue import Entry
    from washboard.commands.validation import Validation
    from washboard.results import Results

RunFolder = Annotated[Any, Flag(metavar="RUN"), Field(description="A run's folder.")]


class Reporting(Options):
    """The option of the commands that write a run's reports."""

    reports: Annotated[list[str], Flag("--report", "NAME")] = Field(
        [], description="A report to add to the usual files, such as mlflow."
    )


class Gating(Reporting):
    """The options of the commands that end in a verdict."""

    baseline: Any = Field(
        None, description="A run, a baseline file, or a published baseline's name."
    )
    allow_inconclusive: bool = Field(False, description="Let an inconclusive gate pass.")

    def show(self, result: "Results") -> int:
        _show_results(result)
        return result.exit_code


class Run(Gating, LongCommand):
    """Evaluate a model under a suite's conditions. Running it again resumes.

    In Python, a gate that fails does not raise: see the result's `verdict`.
    """

    name = "run"
    panel = "Evaluate"

    gates: bool = Field(True, description="Apply the gates, and the suite's baseline.")
    conditions: Annotated[list[str], Flag("--condition", "PATTERN")] = Field(
        [], description="Only `clean` and these conditions, such as fog/3 or 'blur/*'."
    )
    early_stop: bool = Field(
        False, description="Draw samples at random, and drop each condition once its gates settle."
    )

    def runnable(self) -> Runnable:
        """A shard of a run is a run too, which `merge` can finish without the model."""
        return self

    def run(self) -> "Results":
        from washboard.commands.run import run_suite

        return run_suite(self)


class Baseline(LongCommand):
    """Write or update a baseline: one small file to commit.

    To make it in shards, give those to `run` and `merge`, and give this the merged folder.
    """

    name = "baseline"
    panel = "Finished runs"

    suite: Any = Field(description="A suite to run, or a finished run's folder.")
    out: Path | None = Field(
        None, description="The file to write. By default, the suite's `baseline`."
    )
    force: bool = Field(False, description="Replace it even if the new run is worse, or unlike it.")
    shard: Annotated[None, Flag(python_only=True)] = None

    def run(self) -> Path:
        from washboard.commands.baselines import write_baseline

        return write_baseline(self)

    def show(self, result: Path) -> None:
        say(f"Wrote {result} ({result.stat().st_size / 1000:,.0f} kB).")


class Check(Gating, Command):
    """Gate a finished run. Gates given here replace its suite's."""

    name = "check"
    panel = "Finished runs"
    arguments = ("source",)

    source: RunFolder
    gate: list[str] = Field(
        [], description="A gate, as in a suite: '{scenario: weather, min: 70}'. Repeat it for more."
    )
    gates: Any = Field(
        None, description="A YAML file with a list of gates, or a suite. In Python, also that list."
    )

    def run(self) -> "Results":
        from washboard.commands.finished import check_run

        return check_run(self)


class Report(Reporting, Command):
    """Render a run's reports again, from its records."""

    name = "report"
    panel = "Finished runs"
    arguments = ("source",)

    source: RunFolder
    slices: Annotated[list[Any], Flag("--slice", "SLICE")] = Field(
        [], description="A slice to add: a column, or 'name: dark, column: brightness, max: 60'."
    )

    def run(self) -> "Results":
        from washboard.commands.finished import report_again

        return report_again(self)

    def show(self, result: "Results") -> None:
        _show_results(result)


class Merge(Gating, Command):
    """Join the shards of a run, then score and gate it.

    The shards of another command are finished by that command, as it was typed. That needs its
    suite, model and data, and gives its result.
    """

    name = "merge"
    panel = "Finished runs"
    arguments = ("runs",)

    runs: list[Any] = Field(description="The shards' folders.")
    out: Path = Field(description="The folder for the whole.")
    gates: bool = Field(True, description="Apply the gates, and the suite's baseline.")
    reuse: bool = Field(
        False, description="Your word that the shards had one model, though their answers differ."
    )
    workers: PositiveInt | None = Field(None, description="Threads for finishing another command.")
    device: str | None = Field(None, description="The device for finishing another command.")
    ray: Annotated[str | None, Flag(metavar="ADDRESS")] = Field(
        None, description="A Ray cluster for finishing another command."
    )

    def runnable(self) -> Runnable:
        from washboard.commands.finished import path_of
        from washboard.commands.finishing import Finishing
        from washboard.commands.shards import NOTES

        folders = [path_of(run) for run in self.runs]
        of_another_command = any(any(folder.glob(NOTES)) for folder in folders)
        return Finishing(self, folders) if of_another_command else self

    def run(self) -> "Results":
        from washboard.commands.merge import merge_shards

        return merge_shards(self)


class Validate(SuiteCommand):
    """Check a suite, its labels and its images, without loading the model."""

    name = "validate"
    panel = "Set up"

    out: Annotated[None, Flag(python_only=True)] = None
    reuse: Annotated[bool, Flag(python_only=True)] = False

    def run(self) -> "Validation":
        from washboard.commands.validation import validate_suite

        return validate_suite(self.plan())

    def show(self, result: "Validation") -> None:
        say(str(result))


class List(Command):
    """List the plugins and bundled suites. A name shows that plugin's options."""

    name = "list"
    panel = "Set up"
    arguments = ("only",)

    only: str | None = Field(None, description="A kind, such as perturbations, or a plugin's name.")

    def run(self) -> "list[Entry]":
        from washboard.commands.catalogue import catalogue

        return catalogue(self.only, self.plugins)

    def show(self, result: "list[Entry]") -> None:
        from washboard.commands.catalogue import listing

        say(listing(result, self.only))


class Schema(Command):
    """Print the JSON Schema of a suite, for editors."""

    name = "schema"
    panel = "Set up"

    def run(self) -> dict[str, Any]:
        from washboard.registry import Registry
        from washboard.suite.schema import suite_schema

        return suite_schema(Registry(self.plugins))

    def show(self, result: dict[str, Any]) -> None:
        print(json.dumps(result, indent=1))


def _show_results(results: "Results") -> None:
    from rich.console import Console

    from washboard.reports.console import show_results

    show_results(Console(), results)


COMMANDS = (Run, Baseline, Check, Report, Merge, Validate, List, Schema)

run: "Callable[..., Results]" = Run.twin()
baseline: Callable[..., Path] = Baseline.twin()
check: "Callable[..., Results]" = Check.twin()
report: "Callable[..., Results]" = Report.twin()
merge: Callable[..., Any] = Merge.twin()
validate: "Callable[..., Validation]" = Validate.twin()
list_plugins: "Callable[..., list[Entry]]" = List.twin()
schema: Callable[..., dict[str, Any]] = Schema.twin()
