"""The commands on finished runs."""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

import washboard as wb
from washboard.cli.app import (
    Plugins,
    app,
)

PANEL = "Finished runs"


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
