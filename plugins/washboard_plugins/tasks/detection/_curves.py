"""The area under precision-recall curves, as COCO takes it, for many weightings at once."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import washboard as wb
from washboard_plugins.metrics._classes import tally

_RECALLS = np.linspace(0, 1, 101)
_CELLS_AT_ONCE = 2**20


@dataclass(frozen=True)
class Ranking:
    """Detections by curve, then by falling score. Ties keep the dataset's order."""

    curve: wb.Array
    sample: wb.Array
    score: wb.Array
    matched: wb.Array
    excused: wb.Array

    def __getitem__(self, rows: wb.Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def sorted(self) -> Self:
        by_score = np.argsort(-self.score, kind="stable")
        curves = self.curve[by_score].astype(np.min_scalar_type(self.curve.max(initial=0)))
        return self[by_score[np.argsort(curves, kind="stable")]]  # short integers sort fastest

    def areas(self, thresholds: int, weights: wb.Array, objects: wb.Array) -> wb.Array:
        """(thresholds, B, curves) AP from 0 to 1, given the (B, curves) objects that are drawn."""
        areas = np.zeros((thresholds, *objects.shape))
        if not self.matched.any():
            return areas
        ranking, weights = self._with_repeats(weights)
        # Most detections miss at every threshold. Neighbours of one kind are added up only once.
        opens = _changes(ranking.curve) | _changes(ranking.matched) | _changes(ranking.excused)
        groups = ranking[opens]
        members = tally(opens.cumsum() - 1, ranking.sample, len(groups.curve), weights.shape[1])
        peaks = [_Peaks.of(groups, 1 << threshold) for threshold in range(thresholds)]
        step = max(8, _CELLS_AT_ONCE // len(groups.curve))
        for first in range(0, len(weights), step):
            rows = slice(first, first + step)
            drawn = members @ weights[rows].T
            for area, at_threshold in zip(areas, peaks, strict=True):
                at_threshold.fill(area[rows], drawn, objects[rows])
        return areas

    def _with_repeats(self, weights: wb.Array) -> tuple[Self, wb.Array]:
        """Spell out the ties for which a weight is not the same as repeating the image.

        An image's tied hit and miss rank as hit, miss, hit, miss when it is drawn twice. Such a
        run is listed once for each draw, and the k-th copy counts where there is a k-th draw.
        """
        copies, count = int(np.ceil(weights.max())), weights.shape[1]
        tied = ~(_changes(self.curve) | _changes(self.sample) | _changes(self.score))
        unlike = tied & _changes(self.matched)
        if copies <= 1 or not unlike.any():
            return self, weights
        run = np.cumsum(~tied)
        mixed = np.isin(run, run[unlike])
        rows = np.concatenate([np.flatnonzero(~mixed), *[np.flatnonzero(mixed)] * copies])
        draw = np.repeat(np.arange(copies + 1), [(~mixed).sum(), *[mixed.sum()] * copies])
        order = np.argsort(run[rows], kind="stable")
        spelled = self[rows[order]]
        spelled.sample[:] += draw[order] * count
        return spelled, np.hstack([weights, *((weights - k).clip(0, 1) for k in range(copies))])


@dataclass(frozen=True)
class _Peaks:
    """Where a run of hits ends. Precision rises all through a run, so only these points count."""

    curve: wb.Array
    hits: wb.Array
    """A sparse matrix of the detections that hit, between the peak before and each peak."""
    claims: wb.Array
    """The same of those that hit or miss."""

    @classmethod
    def of(cls, ranking: Ranking, bit: int) -> Self:
        counted = np.flatnonzero(ranking.excused & bit == 0)
        curve, is_hit = ranking.curve[counted], ranking.matched[counted] & bit > 0
        is_peak = is_hit.copy()
        is_peak[:-1] &= ~is_hit[1:] | (curve[1:] != curve[:-1])
        next_peak: wb.Array = np.cumsum(is_peak) - is_peak
        before_peak = np.append(curve[is_peak], -1)[next_peak] == curve
        shape = int(is_peak.sum()), len(ranking.curve)
        hits, claims = (tally(next_peak[at], counted[at], *shape) for at in (is_hit, before_peak))
        return cls(curve[is_peak], hits, claims)

    def fill(self, areas: wb.Array, drawn: wb.Array, objects: wb.Array) -> None:
        """Write the (B, curves) areas, from the (detections, B) weights that are `drawn`."""
        if not len(self.curve):
            return
        starts = np.flatnonzero(_changes(self.curve))
        true = _running_totals((self.hits @ drawn).T, starts)
        claimed = _running_totals((self.claims @ drawn).T, starts)
        precision = _best_from_here(_ratio(true, claimed), self.curve)
        reached = _recall_levels(_ratio(true, objects[:, self.curve]))
        gained = np.diff(reached, prepend=0)
        gained[:, starts] = reached[:, starts]
        sums = np.add.reduceat(gained * precision, starts, axis=1)
        areas[:, self.curve[starts]] = sums / len(_RECALLS)


def _changes(values: wb.Array) -> wb.Array:
    """Where a value differs from the one before."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _ratio(part: wb.Array, whole: wb.Array) -> wb.Array:
    """0 where both are 0."""
    return part / np.maximum(whole, np.finfo(float).tiny)


def _running_totals(values: wb.Array, starts: wb.Array) -> wb.Array:
    """Cumulative sums along each row that begin again at each start."""
    values = values.copy(order="C")
    values[:, starts[1:]] -= np.add.reduceat(values, starts, axis=1)[:, :-1]
    return values.cumsum(axis=1, out=values)


def _best_from_here(precision: wb.Array, curve: wb.Array) -> wb.Array:
    """The highest precision at or after each point of its curve."""
    drop = 2.0 * curve  # sinks each curve below those before it, so that one pass serves all
    return np.maximum.accumulate((precision - drop)[:, ::-1], axis=1)[:, ::-1] + drop


def _recall_levels(recall: wb.Array) -> wb.Array:
    """How many of COCO's 101 recall levels are reached, by its own floating-point comparison."""
    nearest = (recall * (len(_RECALLS) - 1) + 0.5).astype(np.intp)
    return nearest + (recall >= _RECALLS.take(nearest))
