"""The options of `compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

import washboard as wb
from washboard import tools

if TYPE_CHECKING:
    from washboard_plugins.reports.compare._ranking import Comparison

PAGE = "comparison.html"


class Compare(wb.Command):
    """Put runs side by side and rank them. The first is the baseline."""

    name = "compare"
    panel = "Finished runs"
    arguments = ("runs",)

    runs: list[Any] = Field([], description="Runs or baseline files, oldest version first.")
    out: Path | None = Field(None, description=f"A folder for {PAGE}.")
    as_json: Annotated[bool, wb.Flag("--json")] = Field(
        False, description="Print the last run's results against the first."
    )

    def run(self) -> "Comparison":
        from washboard_plugins.reports.compare._display import comparison_page
        from washboard_plugins.reports.compare._ranking import compare_runs

        if len(self.runs) < 2:
            raise wb.InputError("Give two or more runs to compare.")
        comparison = compare_runs(wb.FinishedRun.together(self.runs, self.plugins))
        if self.out is not None:
            tools.write_file(self.out.expanduser() / PAGE, comparison_page(comparison))
        return comparison

    def show(self, result: "Comparison") -> None:
        from rich.console import Console

        from washboard.reports.page import show_path
        from washboard_plugins.reports.compare._display import show_comparison

        if self.as_json:
            last = list(result.runs.values())[-1]
            print(json.dumps(json.loads(last.model_dump_json()), indent=1))  # ASCII, for any locale
            return
        show_comparison(Console(), result)
        if self.out is not None:
            show_path(Console(), "Report", self.out / PAGE)
