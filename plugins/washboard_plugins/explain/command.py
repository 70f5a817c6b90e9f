"""The options of `explain`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

import washboard as wb

if TYPE_CHECKING:
    from washboard_plugins.explain.views import Explanation


class ExplainCommand(wb.LongCommand):
    """Show what the model looks at, and how its hidden layer sorts the perturbations."""

    name = "explain"
    panel = "Analyse"
    suite_keys = wb.Options

    against: Annotated[Any, wb.Flag(metavar="SUITE")] = Field(
        None, description="A suite whose model to show alongside. In Python, also a model."
    )
    layer: str | None = Field(
        None, description="A module's name. By default, the last hidden layer."
    )
    conditions: Annotated[list[str], wb.Flag("--condition", "PATTERN")] = Field(
        [], description="An id or pattern. By default, each perturbation's middle level."
    )
    frames: int = Field(3, ge=1, le=12, description="How many samples get saliency maps.")

    def run(self) -> "Explanation":
        from washboard_plugins.explain.analysis import explain

        return explain(self)

    def run_shard(self) -> Path:
        from washboard_plugins.explain.analysis import record_share

        return record_share(self)

    def show(self, result: "Explanation") -> None:
        from washboard_plugins.explain.report import show_explanation

        show_explanation(result)
