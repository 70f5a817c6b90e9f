"""The weakest strength of each perturbation at which the score has dropped by a given amount."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from washboard.reports.page import Gallery
from washboard_plugins.analyses.scale import Scale
from washboard_plugins.analyses.study import Analysis, Point, Study
from washboard_plugins.limits.mixtures import Combination

STEPS = 50
"""Limits are found to one step: 2% of the range."""
_SCAN = (*range(4, STEPS, 4), STEPS)
_MOST_EVALUATIONS = STEPS // 3
_REFINEMENTS = 2  # halvings from a gap of the scan to one step
_ROUNDING = 1e-9

Bound = Literal["value", "low", "high"]


class Limit(BaseModel):
    strength: float | None
    """The weakest that was seen to break the model; None if none did."""
    holds: float | None
    """One step weaker, or the end of the range; None if even the weakest breaks it."""
    low: float | None
    """From here the drop's 95% interval reaches the threshold; None if it never does."""
    high: float | None
    """From here that whole interval is past the threshold; None if it never is."""
    share: float | None
    """Where in the range `strength` lies, from 0 to 1 on the perturbation's own scale."""
    unit: str
    range: tuple[float, float]
    logarithmic: bool
    points: list[Point]
    """All that was evaluated, from weak to strong."""

    @property
    def last(self) -> Point:
        """At the limit or, without one, at the end of the range."""
        return next(
            (point for point in self.points if point.strength == self.strength), self.points[-1]
        )


class Limits(Analysis):
    drop: float
    limits: dict[str, Limit]
    """The earliest in its range first."""
    levels_only: list[str]
    worst: Combination | None = None
    not_searched: str = ""
    """Why there is no worst combination."""
    gallery: Gallery = Field(default_factory=Gallery, exclude=True, repr=False)

    def by_perturbation(self) -> dict[str, dict[str, Any]]:
        """What `limits.json` holds."""
        scope = {"drop": self.drop, "metric": self.clean.headline, "samples": self.clean.samples}
        return {
            name: limit.model_dump(exclude={"points"})
            | {"evaluations": len(limit.points), **scope, "format": self.format}
            for name, limit in self.limits.items()
        }


@dataclass
class Search:
    """Scans upwards until the model breaks, and then halves the gap. A curve may fall and rise."""

    scale: Scale
    drop: float
    points: dict[int, Point] = field(default_factory=dict)
    """By step."""

    def next_step(self) -> int | None:
        """The step to evaluate next, or None once the search has ended."""
        unscanned = next((step for step in _SCAN if step not in self.points), None)
        broken = self._first("value")
        if broken is not None:
            held = self.held
            if held is None and broken == 1:
                return 0
            if broken - (held or 0) > 1:
                return (broken + (held or 0)) // 2
        # Past the limit, the scan goes on until the interval has an upper end.
        if unscanned is not None and self._first("low") is None:
            return unscanned
        return self._doubtful(STEPS if broken is None else broken)

    @property
    def held(self) -> int | None:
        """The strongest step that was evaluated before the first break."""
        broken = self._first("value")
        return max((at for at in self.points if broken is None or at < broken), default=None)

    def limit(self) -> Limit:
        broken, held = self._first("value"), self.held
        low, high = self._crossing("high"), self._crossing("low")
        if broken is not None:  # the interval also covers the search's own precision
            low, high = min(low or 0, held or 0), None if high is None else max(high, broken)
        if any(
            point.drop.value is not None and point.drop.low is None
            for point in self.points.values()
        ):
            low, high = 0, None  # too few independent samples to say

        def strength(step: float | None) -> float | None:
            return None if step is None else self.scale.strength(step / STEPS)

        return Limit(
            strength=strength(broken),
            holds=strength(held),
            low=strength(low),
            high=strength(high),
            share=None if broken is None else broken / STEPS,
            unit=self.scale.perturbation.unit,
            range=self.scale.ends,
            logarithmic=self.scale.perturbation.logarithmic,
            points=[self.points[step] for step in sorted(self.points)],
        )

    def _doubtful(self, before: int) -> int | None:
        """Spare evaluations go where the interval leaves room for an earlier break."""
        if len(self.points) + 1 + _REFINEMENTS > _MOST_EVALUATIONS:
            return None
        steps, drops = self._curve("high")
        reach = {at: np.interp(at, steps, drops) for at in range(1, before) if at not in steps}
        return max(
            (at for at in reach if reach[at] >= self.drop), key=reach.__getitem__, default=None
        )

    def _first(self, bound: Bound) -> int | None:
        """The first step at which the drop, or one end of its interval, reaches the threshold."""
        pairs = zip(*self._curve(bound), strict=True)
        return next((step for step, drop in pairs if drop >= self.drop - _ROUNDING), None)

    def _crossing(self, bound: Bound) -> float | None:
        """As `_first`, but between the steps."""
        step = self._first(bound)
        if not step:
            return step
        steps, drops = self._curve(bound)
        pair = slice(steps.index(step) - 1, steps.index(step) + 1)
        return float(np.interp(self.drop, drops[pair], steps[pair]))

    def _curve(self, bound: Bound) -> tuple[list[int], list[float]]:
        """Step 0 is taken as clean until it is evaluated. A missing score counts as a break."""
        drops = {0: 0.0}
        for step, point in sorted(self.points.items()):
            known = (getattr(point.drop, bound), point.drop.value, self.drop)
            drops[step] = next(value for value in known if value is not None)
        return list(drops), list(drops.values())


def search_limits(study: Study, scales: Sequence[Scale], drop: float) -> list[Search]:
    """A round takes every search one step on, so that each image is decoded once for them all."""
    searches = [Search(scale, drop) for scale in scales]
    for number in count(1):
        steps = [(search, search.next_step()) for search in searches]
        wanted = [(search, step) for search, step in steps if step is not None]
        if not wanted:
            break
        conditions = [search.scale.at(step / STEPS) for search, step in wanted]
        points = study.points(conditions, f"limits, round {number}")
        for (search, step), point in zip(wanted, points, strict=True):
            search.points[step] = point
    return searches
