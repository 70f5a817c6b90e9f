"""Says what to do about a drive that is too short for an interval."""

from collections.abc import Iterator
from typing import Any

import washboard as wb
from washboard_plugins.drive.task import Driving


class FewEpisodes(wb.Audit):
    """Warn of a drive whose episodes are too few for an interval."""

    name = "few_episodes"

    def findings(self, evidence: Any) -> Iterator[str]:
        if not isinstance(evidence.task, Driving):
            return
        # An episode's weight varies between draws, so only the count can deny an interval.
        resampling = evidence.resampling
        if resampling.estimate(resampling.weights[:, 0]).low is None:
            yield (
                f"The episodes are too few for an interval: this drive has {len(evidence.cells)}. "
                "Drive more of them, or cut a recording with `episode_seconds`."
            )
