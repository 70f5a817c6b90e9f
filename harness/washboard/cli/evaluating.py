"""The commands that run a suite."""

from typing import Annotated, Any

import typer

import washboard as wb
from washboard.cli.app import (
    Out,
    SuiteArgument,
    app,
    say,
    with_suite_options,
)

Conditions = Annotated[
    list[str] | None,
    typer.Option("--condition", help="Only these conditions, such as fog/3 or 'blur/*'."),
]


@app.command(rich_help_panel="Evaluate")
@with_suite_options
def preview(
    suite: SuiteArgument, out: Out = None, conditions: Conditions = None, **options: Any
) -> None:
    """Draw a contact sheet of the conditions, with the moved labels."""
    say(f"Wrote {wb.preview(suite, out=out, conditions=conditions or (), **options)}")


@app.command(rich_help_panel="Evaluate")
@with_suite_options
def export(
    suite: SuiteArgument, out: Out = None, conditions: Conditions = None, **options: Any
) -> None:
    """Write the perturbed dataset as PNG files, with its labels."""
    suites = wb.export(suite, out=out, conditions=conditions or (), **options)
    say(f"Wrote {len(suites)} conditions, each with a suite, such as {next(iter(suites.values()))}")
