"""The options of `limits`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveFloat

import washboard as wb

if TYPE_CHECKING:
    from washboard_plugins.limits.search import Limits


class LimitsCommand(wb.LongCommand):
    """Find where each perturbation breaks the model, and the worst mixture short of that."""

    name = "limits"
    panel = "Analyse"
    suite_keys = wb.Options

    drop: Annotated[PositiveFloat, wb.Flag(metavar="POINTS")] = Field(
        description="How much worse is broken, in the headline score's unit."
    )
    budget: int = Field(100, ge=0, le=1000, description="How many mixtures to try; 0 for none.")
    mix: int = Field(3, ge=2, le=8, description="The most perturbations in one mixture.")

    def run(self) -> "Limits":
        from washboard_plugins.limits.analysis import find_limits

        return find_limits(self)

    def run_shard(self) -> Path:
        from washboard_plugins.limits.analysis import search_share

        return search_share(self)

    def show(self, result: "Limits") -> None:
        from washboard_plugins.limits.report import show_limits

        show_limits(result)
