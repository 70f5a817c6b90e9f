"""Darknet's `greedynms` and `diounms`, which spare boxes whose centres lie apart."""

import numpy as np

import washboard as wb
from washboard_plugins.models._suppression import Suppression
from washboard_plugins.tasks.detection.boxes import sides

_AT_ONCE = 200  # candidates, which bounds the table of pairs


class DistanceSuppression(Suppression):
    """Compares IoU - (d / c) ** `exponent` with the threshold (Zheng et al. 2020).

    d is the squared distance between two boxes' centres, and c the squared diagonal of their hull.
    """

    exponent: float
    size: wb.Size
    """The network's input. Darknet measures boxes in shares of each of its sides."""

    def survivors(self, boxes: wb.Array, scores: wb.Array, labels: wb.Array) -> wb.Array:
        boxes = boxes / np.tile(self.size[::-1], 2)
        order, kept = np.argsort(-scores, kind="stable"), np.zeros(0, int)
        for start in range(0, len(order), _AT_ONCE):
            pool = np.concatenate([kept, order[start : start + _AT_ONCE]])
            better, worse = np.nonzero(np.triu(labels[pool, None] == labels[pool], 1))
            clash = self._closeness(boxes[pool[better]], boxes[pool[worse]]) > self.nms_iou
            alive = [True] * len(pool)
            # The pairs come best first, so a box's own fate is settled before it suppresses.
            for winner, loser in zip(better[clash].tolist(), worse[clash].tolist(), strict=True):
                if alive[winner]:
                    alive[loser] = False
            kept = pool[alive]
            if len(kept) >= self.max_detections:
                break
        return kept

    def _closeness(self, boxes: wb.Array, others: wb.Array) -> wb.Array:
        low, high = np.minimum(boxes, others), np.maximum(boxes, others)
        shared = _area((low[:, 2:] - high[:, :2]).clip(0))
        union = _area(sides(boxes)) + _area(sides(others)) - shared
        shift = boxes - others
        distance = _squared_length((shift[:, :2] + shift[:, 2:]) / 2)
        diagonal = _squared_length(high[:, 2:] - low[:, :2])
        with np.errstate(invalid="ignore"):  # boxes with no area give NaN, and never clash
            return shared / union - (distance / diagonal) ** self.exponent


def _area(lengths: wb.Array) -> wb.Array:
    return lengths[:, 0] * lengths[:, 1]


def _squared_length(vectors: wb.Array) -> wb.Array:
    return vectors[:, 0] ** 2 + vectors[:, 1] ** 2
