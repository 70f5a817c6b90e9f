"""The commands that run a suite."""

from typing import Annotated, Any

import typer

import washboard as wb
from washboard.cli.app import (
    AllowInconclusive,
    Baseline,
    Gated,
    Out,
    SuiteArgument,
    app,
    conclude,
    say,
    with_suite_options,
)

Conditions = Annotated[
    list[str] | None,
    typer.Option("--condition", help="Only these conditions, such as fog/3 or 'blur/*'."),
]


@app.command(rich_help_panel="Evaluate")
@with_suite_options
def run(
    suite: SuiteArgument,
    out: Out = None,
    baseline: Baseline = None,
    gates: Gated = True,
    allow_inconclusive: AllowInconclusive = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Do one part of the run, for `merge`.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Work on a Ray cluster; `local` starts one."),
    ] = None,
    **options: Any,
) -> None:
    """Evaluate a model under a suite's conditions. Running it again resumes."""
    results = wb.run(
        suite,
        out=out,
        baseline=baseline,
        gates=gates,
        allow_inconclusive=allow_inconclusive,
        shard=shard,
        ray=ray,
        **options,
    )
    conclude(results)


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
