"""Shen et al.'s (2021) sensitivity analysis: the drop in score against FID, and levels from it."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import BaseModel

from washboard.analysis.fid import Gaussian
from washboard.analysis.scale import Scale
from washboard.analysis.study import Analysis, Point, Study, drops, point
from washboard.api.audit import CLEAN
from washboard.api.images import Array
from washboard.scoring.resampling import Resampling
from washboard.scoring.results import Estimate

STRENGTHS = 10
NEAR_FID = 50
"""Real conditions mostly stay below this, by the standard network."""


class Curve(BaseModel):
    """One perturbation, from weak to strong."""

    unit: str
    logarithmic: bool
    points: list[Point]
    fid: list[float]
    l2: list[float]
    kept: list[float]
    slope: Estimate
    """The drop for each unit of FID."""
    near_slope: Estimate
    """The same, below `NEAR_FID`."""


class Sensitivity(Analysis):
    network: str
    standard: bool
    """Whether the FIDs are on the scale of published ones."""
    score_only: bool
    curves: dict[str, Curve]
    """The steepest first."""
    levels_only: list[str]

    def by_perturbation(self) -> dict[str, dict[str, Any]]:
        """What `sensitivity.json` holds."""
        return {
            name: {
                "strengths": [one.strength for one in curve.points],
                "scores": [one.score.value for one in curve.points],
                **curve.model_dump(exclude={"points"}),
                "metric": self.clean.headline,
                "network": self.network,
                "samples": self.clean.samples,
                "format": self.format,
            }
            for name, curve in self.curves.items()
        }


def measure_curves(
    study: Study, scales: Sequence[Scale], count: int, *, score_only: bool
) -> dict[str, Curve]:
    """One round for each perturbation, so that only its features are in memory."""
    clean = Gaussian.fit(study.clean.probed(CLEAN)["features"])
    curves = {}
    for index, scale in enumerate(scales, 1):
        conditions = scale.spread(STRENGTHS)
        scorer = study.evaluate(conditions, f"{scale.name} ({index} of {len(scales)})")
        probed = [scorer.probed(condition.id) for condition in conditions]
        fid = np.array([clean.distance(Gaussian.fit(one["features"])) for one in probed])
        scores = np.array([scorer.score(condition.id) for condition in conditions])
        lost = np.array([drops(scorer, condition) for condition in conditions])
        scored = np.flatnonzero(np.isfinite(scores))
        near = scored[fid[scored] < NEAR_FID]
        whole = 100 if scorer.headline.unit == "%" else np.abs(scores[scored]).max(initial=0) or 1
        kept = choose_levels(scores[scored] / whole, None if score_only else fid[scored], count)
        curves[scale.name] = Curve(
            unit=scale.perturbation.unit,
            logarithmic=scale.perturbation.logarithmic,
            points=[point(scorer, condition) for condition in conditions],
            fid=fid.tolist(),
            l2=[one["l2"].mean() for one in probed],
            kept=[conditions[scored[at]].strength for at in kept],
            slope=_slope(fid[scored], lost[scored], scorer.resampling, "no strength has a score"),
            near_slope=_slope(fid[near], lost[near], scorer.resampling, "no strength is that near"),
        )
    return {name: curves[name] for name in ranked({n: c.slope for n, c in curves.items()})}


def ranked(slopes: dict[str, Estimate]) -> list[str]:
    """The steepest first, and those without a slope last."""
    return sorted(slopes, key=lambda name: (slopes[name].value is None, -(slopes[name].value or 0)))


def choose_levels(scores: Array, fid: Array | None, count: int) -> tuple[int, ...]:
    """The first, the last, and those between that make the smallest gap the largest.

    `scores` are fractions. Ties go to the larger second-smallest gap, and so on.
    """
    if count >= len(scores):
        return tuple(range(len(scores)))
    gaps = np.abs(scores[:, None] - scores)
    if fid is not None and fid.max() > 0:
        gaps += np.abs(fid[:, None] - fid) / fid.max()
    last = len(scores) - 1
    # Ten strengths allow at most 70 choices.
    choices = ((0, *inner, last) for inner in combinations(range(1, last), count - 2))
    return max(choices, key=lambda kept: sorted(gaps[kept[:-1], kept[1:]]))


def _slope(fid: Array, lost: Array, resampling: Resampling, if_empty: str) -> Estimate:
    """Of the least-squares line through the origin, where the clean images lie."""
    if not fid.any():
        return Estimate(reason="the features do not change" if len(fid) else if_empty)
    return resampling.estimate(fid @ lost / (fid @ fid))
