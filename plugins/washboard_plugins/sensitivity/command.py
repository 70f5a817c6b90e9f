"""The options of `sensitivity`."""

from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field

import washboard as wb

if TYPE_CHECKING:
    from washboard_plugins.sensitivity.curves import Sensitivity

STRENGTHS = 10


class SensitivityCommand(wb.LongCommand):
    """Rank perturbations by their harm for each unit of FID, and choose levels."""

    name = "sensitivity"
    panel = "Analyse"
    suite_keys = wb.Options

    features: str | Path | None = Field(
        None, description="FID's network: a file of pytorch-fid's weights, or timm:NAME."
    )
    levels: int = Field(
        5, ge=2, le=STRENGTHS, description=f"How many of the {STRENGTHS} strengths to keep."
    )
    score_only: bool = Field(False, description="Choose the levels by score alone, not FID too.")

    def run(self) -> "Sensitivity":
        from washboard_plugins.sensitivity.analysis import analyse

        return analyse(self)

    def run_shard(self) -> Path:
        from washboard_plugins.sensitivity.analysis import record_share

        return record_share(self)

    def show(self, result: "Sensitivity") -> None:
        from washboard_plugins.sensitivity.report import show_sensitivity

        show_sensitivity(result)
