"""Shen et al.'s (2021) sensitivity analysis: the drop in score against FID, and levels from it."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import BaseModel

import washboard as wb
from washboard.results import Estimate
from washboard_plugins.analyses.scale import Scale
from washboard_plugins.analyses.study import Analysis, Point, Study, point
from washboard_plugins.sensitivity.command import STRENGTHS
from washboard_plugins.sensitivity.fid import Gaussian

NEAR_FID = 50
"""Real conditions mostly stay below this, by the standard network."""
_UNSCORED = "a strength leaves the model without a score"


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
                "strengths": [point.strength for point in curve.points],
                "scores": [point.score.value for point in curve.points],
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
    clean = Gaussian.fit(study.clean.probed(wb.CLEAN)["features"])
    curves = {}
    for index, scale in enumerate(scales, 1):
        conditions = scale.spread(STRENGTHS)
        scorer = study.evaluate(conditions, f"{scale.name} ({index} of {len(scales)})")
        probed = [scorer.probed(condition.id) for condition in conditions]
        fid = _distances(clean, probed, study.engine.workers)
        scores = np.array([scorer.score(condition.id) for condition in conditions])
        lost = np.array(
            [scorer.loss(scorer.headline, [condition.id]).values for condition in conditions]
        )
        fractions, near = _fractions(scores, scorer.headline), fid < NEAR_FID
        kept = choose_levels(fractions, None if score_only else fid, count)
        curves[scale.name] = Curve(
            unit=scale.perturbation.unit,
            logarithmic=scale.perturbation.logarithmic,
            points=[point(scorer, condition) for condition in conditions],
            fid=fid.tolist(),
            l2=[records["l2"].mean() for records in probed],
            kept=[conditions[at].strength for at in kept],
            slope=_slope(fid, lost, scorer),
            near_slope=_slope(fid[near], lost[near], scorer),
        )
    return dict(sorted(curves.items(), key=lambda pair: -steepness(pair[1].slope)))


def _distances(clean: Gaussian, probed: Sequence[wb.Records], workers: int) -> wb.Array:
    """Each takes seconds once there are thousands of samples, so they run side by side."""

    def distance(records: wb.Records) -> float:
        return clean.distance(Gaussian.fit(records["features"]))

    with ThreadPoolExecutor(workers) as pool:
        return np.array(list(pool.map(distance, probed)))


def steepness(slope: Estimate) -> float:
    """For ranking. A perturbation that leaves the model without a score comes first."""
    if slope.value is None:
        return np.inf if slope.reason == _UNSCORED else -np.inf
    return slope.value


def choose_levels(scores: wb.Array, fid: wb.Array | None, count: int) -> tuple[int, ...]:
    """The first, the last, and those between that make the smallest gap the largest.

    `scores` are fractions. Ties go to the larger second-smallest gap, and so on.
    """
    gaps = np.abs(scores[:, None] - scores)
    if fid is not None and fid.max() > 0:
        gaps += np.abs(fid[:, None] - fid) / fid.max()
    last = len(scores) - 1
    # Ten strengths allow at most 70 choices.
    choices = ((0, *inner, last) for inner in combinations(range(1, last), count - 2))
    return max(choices, key=lambda kept: sorted(gaps[kept[:-1], kept[1:]]))


def _fractions(scores: wb.Array, metric: wb.Metric) -> wb.Array:
    """Of 100%, or else of the largest score. A missing one counts as the worst that was seen."""
    known = scores[np.isfinite(scores)]
    if not len(known):
        return np.zeros(len(scores))
    worst = known.min() if metric.higher_is_better else known.max()
    whole = 100 if metric.unit == "%" else np.abs(known).max() or 1
    return np.asarray(np.where(np.isfinite(scores), scores, worst) / whole)


def _slope(fid: wb.Array, lost: wb.Array, scorer: wb.Scorer) -> Estimate:
    """Of the least-squares line through the origin, where the clean images lie."""
    if not len(fid):
        return Estimate(reason="no strength is that near")
    if not np.isfinite(lost[:, 0]).all():
        return Estimate(reason=_UNSCORED)
    if not fid.any():
        return Estimate(reason="the features do not change")
    return scorer.resampling.estimate(fid @ lost / (fid @ fid))
