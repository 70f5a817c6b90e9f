"""The commands on finished runs."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import washboard as wb
from washboard.cli.app import (
    AllowInconclusive,
    Baseline,
    Gated,
    Plugins,
    RunArgument,
    app,
    conclude,
    say,
    with_suite_options,
)

PANEL = "Finished runs"


@app.command(rich_help_panel=PANEL)
def check(
    run: RunArgument,
    baseline: Baseline = None,
    gate: Annotated[
        list[str] | None,
        typer.Option(
            help="A gate, as in a suite: '{scenario: weather, min: 70}'. Repeat it for more."
        ),
    ] = None,
    gates: Annotated[
        Path | None, typer.Option(help="A YAML file with a list of gates, or a suite.")
    ] = None,
    allow_inconclusive: AllowInconclusive = False,
    plugins: Plugins = None,
) -> None:
    """Gate a finished run. Gates given here replace its suite's."""
    from washboard.suite.gates import gates_given

    given = gates_given(gate or [], gates)
    results = wb.check(
        run,
        baseline=baseline,
        gates=given,
        allow_inconclusive=allow_inconclusive,
        plugins=plugins or (),
    )
    conclude(results)


@app.command(rich_help_panel=PANEL)
@with_suite_options
def baseline(
    source: Annotated[str, typer.Argument(help="A suite to run, or a finished run's folder.")],
    out: Annotated[
        Path | None, typer.Option(help="The file to write. By default, the suite's `baseline`.")
    ] = None,
    **options: Any,
) -> None:
    """Write or update a baseline: one small file to commit."""
    file = wb.baseline(source, out, **options)
    say(f"Wrote {file} ({file.stat().st_size / 1000:,.0f} kB).")


@app.command(rich_help_panel=PANEL)
def compare(
    runs: Annotated[list[Path], typer.Argument(help="Runs or baseline files.")],
    out: Annotated[Path | None, typer.Option(help="A folder for comparison.html.")] = None,
    json: Annotated[
        bool, typer.Option("--json", help="Print the last run's results against the first.")
    ] = False,
    plugins: Plugins = None,
) -> None:
    """Put runs side by side and rank them. The first is the baseline."""
    from washboard.reports.comparison import show_comparison

    comparison = wb.compare(*runs, out=out, plugins=plugins or ())
    if json:
        print(list(comparison.runs.values())[-1].model_dump_json(indent=1))
    else:
        show_comparison(Console(), comparison)


@app.command(rich_help_panel=PANEL)
def report(run: RunArgument, plugins: Plugins = None) -> None:
    """Render a run's reports again, from its records."""
    from washboard.reports.console import show_results

    show_results(Console(), wb.report(run, plugins=plugins or ()))


@app.command(rich_help_panel=PANEL)
def merge(
    runs: Annotated[list[Path], typer.Argument(help="The shards' folders.")],
    out: Annotated[Path, typer.Option(help="The folder for the whole run.")],
    baseline: Baseline = None,
    gates: Gated = True,
    allow_inconclusive: AllowInconclusive = False,
    plugins: Plugins = None,
) -> None:
    """Join the shards of a run, then score and gate it."""
    results = wb.merge(
        *runs,
        out=out,
        baseline=baseline,
        gates=gates,
        allow_inconclusive=allow_inconclusive,
        plugins=plugins or (),
    )
    conclude(results)
