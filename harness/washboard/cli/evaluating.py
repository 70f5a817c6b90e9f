"""The commands that run a suite."""

from typing import Annotated, Any

import typer

import washboard as wb
from washboard.cli.app import (
    AllowInconclusive,
    Out,
    SuiteArgument,
    app,
    conclude,
    with_suite_options,
)


@app.command(rich_help_panel="Evaluate")
@with_suite_options
def run(
    suite: SuiteArgument,
    out: Out = None,
    baseline: Annotated[
        str | None, typer.Option(help="A run, a baseline file, or a published baseline's name.")
    ] = None,
    gates: Annotated[bool, typer.Option(help="Let the gates decide the exit code.")] = True,
    allow_inconclusive: AllowInconclusive = False,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Do one part of the run, for `merge`.")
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
        **options,
    )
    conclude(results)
