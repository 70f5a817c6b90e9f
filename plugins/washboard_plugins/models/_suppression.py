"""From a YOLO network's many candidates to its detections."""

import cv2
import numpy as np
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.tasks.detection.boxes import sides


class Suppression(wb.Options):
    """The options that the YOLO loaders share."""

    confidence: float = Field(0.005, gt=0, lt=1, description="Drop boxes that score no higher.")
    nms_iou: float = Field(
        0.45, gt=0, le=1, description="Drop a box that overlaps a better one of its class by more."
    )
    max_detections: PositiveInt = Field(100, description="The most boxes to keep in an image.")

    def detect(self, boxes: wb.Array, scores: wb.Array) -> dict[str, wb.Array]:
        """Class-wise suppression of (K, 4) boxes with (K, C) scores, for every class of each."""
        if not (np.isfinite(boxes).all() and np.isfinite(scores).all()):
            return not_finite()
        places = np.flatnonzero(scores > self.confidence)
        values = scores.ravel()[places]
        # Suppression is greedy, so the best candidates settle the result. Take more if need be.
        count = 4 * self.max_detections
        while True:
            best = _highest(values, count)
            rows, labels = np.divmod(places[best], scores.shape[1])
            kept = self._survivors(boxes[rows], values[best], labels)[: self.max_detections]
            if len(kept) == self.max_detections or count >= len(values):
                break
            count *= 3
        return {"boxes": boxes[rows[kept]], "scores": values[best[kept]], "labels": labels[kept]}

    def _survivors(self, boxes: wb.Array, scores: wb.Array, labels: wb.Array) -> wb.Array:
        if not len(boxes):
            return np.zeros(0, int)
        rectangles = np.hstack([boxes[:, :2], sides(boxes)], dtype=np.float64)
        rectangles[:, 0] += labels * (np.ptp(boxes) + 1.0)  # so that classes never overlap
        return np.asarray(cv2.dnn.NMSBoxes(rectangles, scores, 0, self.nms_iou), int)  # type: ignore[arg-type]


def not_finite() -> dict[str, wb.Array]:
    """The detections of an image whose output is not finite, which the task reports."""
    return {"boxes": np.zeros((1, 4)), "scores": np.full(1, np.nan), "labels": np.zeros(1, int)}


def _highest(values: wb.Array, count: int) -> wb.Array:
    """The places of the highest values, in their own order."""
    if count >= len(values):
        return np.arange(len(values))
    return np.sort(np.argpartition(-values, count)[:count])
