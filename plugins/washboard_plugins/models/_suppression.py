"""From a YOLO network's many candidates to its detections."""

from typing import Self

import cv2
import numpy as np
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.tasks.detection.boxes import sides

_CONFIDENCE = "Drop boxes that score no higher."
_OVERLAP = "Drop a box that overlaps a better one of its class by more."
_MOST = "The most boxes to keep in an image."


class Suppression(wb.Options):
    """The options that the YOLO loaders share, with the values at which Darknet validates."""

    confidence: float = Field(0.005, gt=0, lt=1, description=_CONFIDENCE)
    nms_iou: float = Field(0.45, gt=0, le=1, description=_OVERLAP)
    max_detections: PositiveInt = Field(100, description=_MOST)

    def suited_to(self, task: wb.Task) -> Self:
        """Keep as many boxes as a task for dense scenes scores, unless the suite sets a limit."""
        scored = getattr(task, "max_detections", None) or 0
        if "max_detections" in self.model_fields_set or scored <= self.max_detections:
            return self
        return self.model_copy(update={"max_detections": scored})

    def detect(self, boxes: wb.Array, scores: wb.Array) -> dict[str, wb.Array]:
        """Return the detections among (K, 4) boxes with (K, C) scores."""
        if not (np.isfinite(boxes).all() and np.isfinite(scores).all()):
            return not_finite()
        rows, labels = self.select(boxes, scores)
        return {"boxes": boxes[rows], "scores": scores[rows, labels], "labels": labels}

    def select(self, boxes: wb.Array, scores: wb.Array) -> tuple[wb.Array, wb.Array]:
        """Return the row and the class of each detection, best first. Classes do not compete."""
        places = np.flatnonzero(scores > self.confidence)
        values = scores.ravel()[places]
        # Suppression is greedy, so the best candidates settle the result. Take more if need be.
        count = 4 * self.max_detections
        while True:
            best = _highest(values, count)
            rows, labels = np.divmod(places[best], scores.shape[1])
            kept = self.survivors(boxes[rows], values[best], labels)[: self.max_detections]
            if len(kept) == self.max_detections or count >= len(values):
                return rows[kept], labels[kept]
            count *= 3

    def survivors(self, boxes: wb.Array, scores: wb.Array, labels: wb.Array) -> wb.Array:
        """Return the rows that no better box of their class suppresses, best first."""
        if not len(boxes):
            return np.zeros(0, int)
        rectangles = np.hstack([boxes[:, :2], sides(boxes)], dtype=np.float64)
        rectangles[:, 0] += labels * (np.ptp(boxes) + 1.0)  # so that classes never overlap
        return np.asarray(cv2.dnn.NMSBoxes(rectangles, scores, 0, self.nms_iou), int)  # type: ignore[arg-type]


class UltralyticsSuppression(Suppression):
    """The same options, with the values at which Ultralytics validates."""

    confidence: float = Field(0.001, gt=0, lt=1, description=_CONFIDENCE)
    nms_iou: float = Field(0.7, gt=0, le=1, description=_OVERLAP)
    max_detections: PositiveInt = Field(300, description=_MOST)
    multi_label: bool = Field(
        True, description="A box counts for each of its classes, as in `val`; `predict` takes one."
    )

    def select(self, boxes: wb.Array, scores: wb.Array) -> tuple[wb.Array, wb.Array]:
        if not self.multi_label:
            is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
            scores = np.where(is_best, scores, 0)
        return super().select(boxes, scores)


def not_finite() -> dict[str, wb.Array]:
    """Return the detections of an image whose output is not finite, which the task reports."""
    return {"boxes": np.zeros((1, 4)), "scores": np.full(1, np.nan), "labels": np.zeros(1, int)}


def _highest(values: wb.Array, count: int) -> wb.Array:
    """Return the places of the highest values, in their own order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.sort(np.argpartition(-values, count)[:count])
