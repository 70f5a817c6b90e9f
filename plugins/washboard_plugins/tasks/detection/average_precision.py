"""COCO's box average precision (Lin et al. 2014), for any weighting of the samples."""

from dataclasses import dataclass
from typing import ClassVar
from weakref import WeakKeyDictionary

import numpy as np

import washboard as wb
from washboard_plugins.metrics._classes import share_of_rare, weighted_counts
from washboard_plugins.tasks.detection.box_metric import (
    EVERY_THRESHOLD,
    IOU_THRESHOLDS,
    BoxMetric,
    Outcomes,
)
from washboard_plugins.tasks.detection.ranking import Ranking, ranked


@dataclass(frozen=True)
class _Curves:
    """The curves that have objects, and their AP at each threshold under some weights."""

    keys: wb.Array
    weights: wb.Array
    areas: wb.Array
    """(thresholds, B, curves), in percent; NaN where no object is drawn."""

    def holds(self, thresholds: int, weights: wb.Array) -> bool:
        """Whether its first thresholds and first weightings are these."""
        same = weights is self.weights or np.array_equal(self.weights[: len(weights)], weights)
        return same and thresholds <= len(self.areas)

    def mean(self) -> wb.Array:
        return self.areas.mean(axis=0).round(10)


# mAP, mAP50 and their classes all read the same curves. They are kept as long as their records.
_known: WeakKeyDictionary[wb.Records, dict[str | None, _Curves]] = WeakKeyDictionary()


class MeanAveragePrecision(BoxMetric):
    """Mean average precision, as COCO scores boxes: the area under the curve of precision against
    recall, averaged over the classes and over overlaps (IoU) from 0.5 to 0.95. It counts boxes of
    any confidence, also those too faint to be drawn.
    """

    name = "map"
    title = "mAP"
    thresholds: ClassVar[int] = len(IOU_THRESHOLDS)

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        """NaN for a row that draws no object."""
        curves = self._by_class(records, weights)
        if not len(curves.keys):
            subject = f"{self.size} object" if self.size else "object"
            raise wb.Undefined(f"there is no {subject} to find in these samples")
        precision = curves.mean()
        return _mean(np.nansum(precision, axis=1), np.isfinite(precision).sum(axis=1))

    def class_scores(self, records: wb.Records, weights: wb.Array) -> dict[str, wb.Array]:
        curves = self._by_class(records, weights)
        names = map(records.task.class_name, curves.keys)
        return dict(zip(names, curves.mean().T, strict=True))

    def rare_share(self, records: wb.Records, weights: wb.Array) -> float:
        return share_of_rare(self.class_scores(records, weights).values())

    def per_sample(self, records: wb.Records) -> wb.Array:
        count, outcomes = len(records), self.outcomes(records)
        # There is a curve for each class in each sample.
        found_in = outcomes.label.astype(np.int64) * count + outcomes.sample
        objects_in = outcomes.object_label.astype(np.int64) * count + outcomes.object_sample
        curves = self._curves(outcomes, found_in, objects_in, np.ones((1, count)))
        totals = np.bincount(curves.keys % count, curves.mean()[0], minlength=count)
        return _mean(totals, np.bincount(curves.keys % count, minlength=count))

    def _by_class(self, records: wb.Records, weights: wb.Array) -> _Curves:
        known = _known.setdefault(records, {})
        curves = known.get(self.size)
        if curves is None or not curves.holds(self.thresholds, weights):
            outcomes = self.outcomes(records)
            curves = self._curves(outcomes, outcomes.label, outcomes.object_label, weights)
            known[self.size] = curves
        return _Curves(curves.keys, weights, curves.areas[: self.thresholds, : len(weights)])

    def _curves(
        self, outcomes: Outcomes, found_in: wb.Array, objects_in: wb.Array, weights: wb.Array
    ) -> _Curves:
        """`found_in` and `objects_in` hold the key of each detection's and each object's curve."""
        keys, object_curves = np.unique(objects_in, return_inverse=True)
        weights = np.asarray(weights, np.float64)
        objects = weighted_counts(object_curves, outcomes.object_sample, len(keys), weights)
        counted = np.flatnonzero(np.isin(found_in, keys) & (outcomes.excused != EVERY_THRESHOLD))
        order = counted[ranked(found_in[counted], outcomes.score[counted])]
        columns = (found_in, outcomes.sample, outcomes.score, outcomes.matched, outcomes.excused)
        areas = Ranking(*columns)[order].areas(keys, self.thresholds, weights, objects)
        return _Curves(keys, weights, np.where(objects > 0, 100 * areas, np.nan))


class MeanAveragePrecision50(MeanAveragePrecision):
    """Mean average precision where a box need only overlap its object by half (IoU 0.5). It counts
    boxes of any confidence, also those too faint to be drawn.
    """

    name = "map50"
    title = "mAP50"
    thresholds = 1


def _mean(totals: wb.Array, counts: wb.Array) -> wb.Array:
    return totals / np.where(counts > 0, counts, np.nan)
