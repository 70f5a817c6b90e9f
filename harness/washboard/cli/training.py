"""The command that hardens a model."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import washboard as wb
from washboard.cli.app import Out, SuiteArgument, app, complain, say, with_suite_options


@app.command(rich_help_panel="Improve")
@with_suite_options
def train(
    suite: SuiteArgument,
    out: Out = None,
    method: Annotated[
        str | None,
        typer.Option(
            help="A name from `list methods`, or with options: '{type: minmax, rounds: 8}'."
        ),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="The budget, in batches.")] = None,
    learning_rate: Annotated[float | None, typer.Option(help="At its peak.")] = None,
    scratch: Annotated[bool, typer.Option("--scratch", help="Start from random weights.")] = False,
    frequency_branch: Annotated[
        bool, typer.Option("--frequency-branch", help="Add the image's spectrum as an input.")
    ] = False,
    baseline: Annotated[
        str | None, typer.Option(help="A finished run of the suite, to serve as the `before`.")
    ] = None,
    evaluate: Annotated[
        bool, typer.Option(help="Score on the test set. Leave it out while choosing settings.")
    ] = True,
    **options: Any,
) -> None:
    """Harden a torch model, and show the gain on its suite. Running it again resumes."""
    from washboard.reports.console import show_table
    from washboard.reports.training import description, gains, validation_line, warnings
    from washboard.suite.document import parse

    trained = wb.train(
        suite,
        out=out,
        method=method and parse(method, Path.cwd() / "--method"),
        steps=steps,
        learning_rate=learning_rate,
        scratch=scratch,
        frequency_branch=frequency_branch,
        baseline=baseline,
        evaluate=evaluate,
        **options,
    )
    say(f"{description(trained.log)}\n{validation_line(trained.log)}")
    if results := trained.results:
        show_table(Console(), gains(trained.log, results))
        if results.verdict:
            say(f"Gates: {results.verdict}. See {trained.folder / 'after' / 'report.html'}.")
    for warning in warnings(trained.log):
        complain(warning, "yellow")
    say(f"Weights: {trained.weights}\nReport: {trained.folder / 'report.html'}")
    raise typer.Exit(results.exit_code if results else 0)
