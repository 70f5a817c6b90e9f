"""Figures for a whole scenario.

mPC and rPC are from Michaelis et al., AMAI and MMAI from Shen et al., and mCE from Hendrycks and
Dietterich.
"""

from itertools import compress

import numpy as np

import washboard as wb
from washboard import tools

_SMALLEST_DENOMINATOR = 1


def _ratio(ours: wb.Array, theirs: wb.Array, names: list[str], what: str) -> wb.Array:
    """The mean over columns of ours / theirs, in percent."""
    tiny = list(compress(names, theirs[0] < _SMALLEST_DENOMINATOR))
    if tiny:
        raise wb.Undefined(f"{what} is under 1 point for {tools.abridge(tiny)}")
    return 100 * (ours / np.where(theirs > 0, theirs, np.nan)).mean(axis=1)


class MeanPerformance(wb.Summary):
    """Mean performance under corruption: the mean score over a scenario's conditions."""

    name = "mpc"
    titles = {"*": "mPC"}
    needs_percent = False

    def summarise(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        return scores.conditions.mean(axis=1)


class RelativePerformance(wb.Summary):
    """Relative performance under corruption: mPC as a percentage of the clean score. At 100, the
    conditions cost nothing.
    """

    name = "rpc"
    titles = {"*": "rPC"}
    never_negative = True

    def summarise(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        mean = scores.conditions.mean(axis=1, keepdims=True)
        return _ratio(mean, scores.clean[:, None], ["clean"], "the score")


class LargestImprovement(wb.Summary):
    """Maximum improvement: the largest gain over the baseline in any one condition, in points."""

    name = "mmai"
    titles = {"*": "MMAI", "detection": "MmAPI"}
    needs_baseline = True
    needs_conditions = True

    def summarise(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        return self.largest_of(scores, baseline).max(axis=1)

    def largest_of(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        return scores.conditions - baseline.conditions


class MeanImprovement(wb.Summary):
    """Average improvement: the mean gain over the baseline, in points. Above 0 is better."""

    name = "amai"
    titles = {"*": "AMAI", "detection": "AmAPI"}
    needs_baseline = True

    def summarise(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        return (scores.conditions - baseline.conditions).mean(axis=1)


class MeanCorruptionError(wb.Summary):
    """Mean corruption error: the error under each perturbation as a percentage of the baseline's,
    averaged. 100 is level with the baseline, and lower is better.
    """

    name = "mce"
    titles = {"*": "mCE"}
    never_negative = True
    needs_baseline = True

    def summarise(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        ours, theirs = (100 - side.by_factor() for side in (scores, baseline))
        return _ratio(ours, theirs, list(dict.fromkeys(scores.factors)), "the baseline's error")


class RelativeCorruptionError(wb.Summary):
    """Relative mean corruption error: mCE on each model's drop from its own clean score. 100 is
    level with the baseline, and lower is better.
    """

    name = "relative_mce"
    titles = {"*": "relative mCE"}
    needs_baseline = True

    def summarise(self, scores: wb.Scores, baseline: wb.Scores) -> wb.Array:
        ours, theirs = (side.clean[:, None] - side.by_factor() for side in (scores, baseline))
        return _ratio(ours, theirs, list(dict.fromkeys(scores.factors)), "the baseline's drop")
