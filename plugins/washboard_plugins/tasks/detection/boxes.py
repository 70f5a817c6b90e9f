"""Labelled and detected boxes, and their geometry. A box is x1, y1, x2, y2, in pixels."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import washboard as wb

ANY_CLASS = -1
"""The class of an ignore region that excuses every class."""
SMALLEST_SIDE = 2
_POINT_SPACING = 12  # pixels between the points that trace an edge through a warp


@dataclass(frozen=True, eq=False)
class Detections:
    """One image's (K, 4) boxes, with a score and a class for each."""

    boxes: wb.Array
    scores: wb.Array
    classes: wb.Array
    invalid: bool = False
    """Whether the model's output held a number that is not finite."""

    def __getitem__(self, rows: wb.Array) -> Self:
        return type(self)(self.boxes[rows], self.scores[rows], self.classes[rows], self.invalid)


@dataclass(frozen=True, eq=False)
class Objects:
    """One image's (K, 4) labelled boxes. Those that are `ignored` are regions, not objects."""

    boxes: wb.Array
    classes: wb.Array
    ignored: wb.Array

    def __getitem__(self, rows: wb.Array) -> Self:
        return type(self)(self.boxes[rows], self.classes[rows], self.ignored[rows])

    def moved(self, warp: wb.Warp) -> Self:
        """Each box as the clipped hull of its moved edges."""
        if not len(self.boxes):
            return self
        outlines = [_outline(box) for box in self.boxes]
        starts = np.cumsum([0, *map(len, outlines[:-1])])
        points = warp.points(np.concatenate(outlines))
        hulls = [extreme.reduceat(points, starts) for extreme in (np.minimum, np.maximum)]
        return self._placed(np.hstack(hulls), warp.size)

    def seen(self, view: wb.View) -> Self:
        """The boxes in the model's input."""
        return self._placed(view.to_view(self.boxes.reshape(-1, 2)).reshape(-1, 4), view.size)

    def _placed(self, boxes: wb.Array, size: wb.Size) -> Self:
        boxes = clipped(boxes, size)
        slivers = (sides(boxes) < SMALLEST_SIDE).any(axis=1)
        return replace(self, boxes=boxes, ignored=self.ignored | slivers)


def sides(boxes: wb.Array) -> wb.Array:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def from_centres(boxes: wb.Array) -> wb.Array:
    """Corners, from the centre's x and y, the width and the height."""
    centres, half = boxes[..., :2], boxes[..., 2:] / 2
    return np.concatenate([centres - half, centres + half], axis=-1)


def clipped(boxes: wb.Array, size: wb.Size) -> wb.Array:
    return boxes.clip(0, size[::-1] * 2)


def overlaps(boxes: wb.Array, objects: Objects) -> wb.Array:
    """(K, G): the IoU with each object, and the share of the box inside each ignore region."""
    ours, theirs = boxes[:, None], objects.boxes[None]
    shared = np.minimum(ours[..., 2:], theirs[..., 2:]) - np.maximum(ours[..., :2], theirs[..., :2])
    inside = shared.clip(0).prod(-1)
    own = sides(ours).prod(-1)
    whole = np.where(objects.ignored, own, own + sides(theirs).prod(-1) - inside)
    same = (ours == theirs).all(-1).astype(float)  # so that a box with no area matches itself
    return np.divide(inside, whole, out=same, where=whole > 0)


def _outline(box: wb.Array) -> wb.Array:
    x1, y1, x2, y2 = box
    corners = np.array([[x1, y1], [x2, y1], [x2, y2], [x1, y2]])
    count = int(min(max(x2 - x1, y2 - y1) // _POINT_SPACING, 200)) + 2
    along = (np.arange(count) / count)[:, None, None]
    return (corners + along * (corners[[1, 2, 3, 0]] - corners)).reshape(-1, 2)
