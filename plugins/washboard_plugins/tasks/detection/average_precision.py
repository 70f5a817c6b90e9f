"""COCO's box average precision (Lin et al. 2014), for any weighting of the samples.

A record holds, for each detection, its score, its class, and one bit per IoU threshold for whether
it `matched` an object or is `excused` by an ignore region; and the class of each object.
"""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

import washboard as wb
from washboard_plugins.metrics._classes import samples_by_class, tally, weighted_counts

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_CELLS_AT_ONCE = 2**18


class MeanAveragePrecision(wb.Metric):
    """COCO box AP: the mean over classes, and over IoU thresholds from 0.5 to 0.95."""

    name = "map"
    title = "mAP"
    tasks = ("detection",)
    thresholds: ClassVar[int] = len(IOU_THRESHOLDS)

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        """NaN for a row that draws no object."""
        if not len(records.ragged("objects").values):
            raise wb.Undefined("there is no object to find in these samples")
        precision = self._precision(records, weights)[1]
        return _mean(np.nansum(precision, axis=1), np.isfinite(precision).sum(axis=1))

    def class_scores(self, records: wb.Records, weights: wb.Array) -> dict[str, wb.Array]:
        classes, precision = self._precision(records, weights)
        return dict(zip(map(records.task.class_name, classes), precision.T, strict=True))

    def class_members(self, records: wb.Records) -> dict[str, wb.Array]:
        objects = records.ragged("objects")
        members = samples_by_class(objects.values, objects.owners)
        return {records.task.class_name(index): samples for index, samples in members.items()}

    def per_sample(self, records: wb.Records) -> wb.Array:
        count = len(records)
        curves, precision = self._precision(records, np.ones((1, count)), apart=True)
        totals = np.bincount(curves % count, precision[0], minlength=count)
        return _mean(totals, np.bincount(curves % count, minlength=count))

    def _precision(
        self, records: wb.Records, weights: wb.Array, apart: bool = False
    ) -> tuple[wb.Array, wb.Array]:
        """The curves that have objects, and their (B, curves) AP; NaN where none is drawn.

        There is a curve for each class or, if `apart`, for each class in each sample.
        """
        found, objects = records.ragged("classes"), records.ragged("objects")
        found_in, objects_in = (
            part.values.astype(np.int64) * len(records) + part.owners if apart else part.values
            for part in (found, objects)
        )
        curves, objects_in = np.unique(objects_in, return_inverse=True)
        ranking = _Ranking.of(records, found_in, curves)
        ranking, weights = ranking.with_repeats(np.asarray(weights, np.float64))
        totals = weighted_counts(objects_in, objects.owners, len(curves), weights)
        areas = np.zeros_like(totals)
        for threshold in range(self.thresholds):
            ranking.add_areas(areas, 1 << threshold, weights, totals)
        return curves, np.where(totals > 0, 100 * (areas / self.thresholds).round(12), np.nan)


class MeanAveragePrecision50(MeanAveragePrecision):
    """COCO box AP at an IoU of 0.5: the mean over classes."""

    name = "map50"
    title = "mAP50"
    thresholds = 1


@dataclass(frozen=True)
class _Ranking:
    """Detections by curve, then by falling score. Ties keep the dataset's order."""

    curve: wb.Array
    sample: wb.Array
    score: wb.Array
    matched: wb.Array
    excused: wb.Array

    @classmethod
    def of(cls, records: wb.Records, keys: wb.Array, curves: wb.Array) -> Self:
        scores = records.ragged("scores")
        bits = (records.ragged(name).values.astype(np.int16) for name in ("matched", "excused"))
        every = cls(np.searchsorted(curves, keys), scores.owners, scores.values, *bits)
        scored = every[np.isin(keys, curves)]
        return scored[np.lexsort((-scored.score, scored.curve))]

    def __getitem__(self, rows: wb.Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def with_repeats(self, weights: wb.Array) -> tuple[Self, wb.Array]:
        """Spell out the ties for which a weight is not the same as repeating the image.

        An image's tied hit and miss rank as hit, miss, hit, miss when it is drawn twice. Such a
        run is listed once for each draw, and the k-th copy counts where there is a k-th draw.
        """
        copies, count = int(np.ceil(weights.max())), weights.shape[1]
        tied = ~(_changes(self.curve) | _changes(self.sample) | _changes(self.score))
        run = np.cumsum(~tied)
        mixed = np.isin(run, run[tied & _changes(self.matched)])
        if copies <= 1 or not mixed.any():
            return self, weights
        rows = np.concatenate([np.flatnonzero(~mixed), *[np.flatnonzero(mixed)] * copies])
        draw = np.repeat(np.arange(copies + 1), [(~mixed).sum(), *[mixed.sum()] * copies])
        order = np.argsort(run[rows], kind="stable")
        spelled = self[rows[order]]
        spelled.sample[:] += draw[order] * count
        return spelled, np.hstack([weights, *((weights - k).clip(0, 1) for k in range(copies))])

    def add_areas(self, areas: wb.Array, bit: int, weights: wb.Array, totals: wb.Array) -> None:
        """Add each curve's AP at one threshold. Only hits are visited: a miss never raises it."""
        is_hit = self.matched & bit > 0
        hits = self[is_hit]
        if not (count := len(hits.curve)):
            return
        next_hit: wb.Array = np.cumsum(is_hit) - is_hit
        counted = (self.excused & bit == 0) & (np.append(hits.curve, -1)[next_hit] == self.curve)
        leading_up = tally(next_hit[counted], self.sample[counted], count, weights.shape[1])
        starts = np.flatnonzero(_changes(hits.curve))

        step = max(1, _CELLS_AT_ONCE // count)
        for first in range(0, len(weights), step):
            rows = slice(first, first + step)
            drawn = weights[rows]
            true = _running_totals(drawn[:, hits.sample], starts)
            claimed = _running_totals(np.ascontiguousarray((leading_up @ drawn.T).T), starts)
            precision = _best_from_here(_ratio(true, claimed), hits.curve)
            reached = _recall_levels(_ratio(true, totals[rows, hits.curve]))
            gained = np.diff(reached, prepend=0)
            gained[:, starts] = reached[:, starts]
            sums = np.add.reduceat(gained * precision, starts, axis=1)
            areas[rows, hits.curve[starts]] += sums / len(_RECALLS)


def _mean(totals: wb.Array, counts: wb.Array) -> wb.Array:
    return totals / np.where(counts > 0, counts, np.nan)


def _changes(values: wb.Array) -> wb.Array:
    """Where a value differs from the one before."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


def _ratio(part: wb.Array, whole: wb.Array) -> wb.Array:
    return part / np.where(whole > 0, whole, np.inf)


def _running_totals(values: wb.Array, starts: wb.Array) -> wb.Array:
    """Cumulative sums along each row that begin again at each start."""
    sums = values.cumsum(axis=1)
    before = sums[:, starts] - values[:, starts]
    return sums - np.repeat(before, np.diff(starts, append=values.shape[1]), axis=1)


def _best_from_here(precision: wb.Array, curve: wb.Array) -> wb.Array:
    """The highest precision at or after each point of its curve."""
    drop = 2.0 * curve  # sinks each curve below those before it, so that one pass serves all
    return np.maximum.accumulate((precision - drop)[:, ::-1], axis=1)[:, ::-1] + drop


def _recall_levels(recall: wb.Array) -> wb.Array:
    """How many of COCO's 101 recall levels are reached, by its own floating-point comparison."""
    nearest = (recall * (len(_RECALLS) - 1) + 0.5).astype(np.intp)
    return nearest + (recall >= _RECALLS.take(nearest))
