"""Labelled and detected boxes, and their geometry. A box is x1, y1, x2, y2, in pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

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
    shapes: bool = False
    """Whether the model also gave masks or keypoints."""

    def __getitem__(self, rows: wb.Array) -> Self:
        return replace(
            self, boxes=self.boxes[rows], scores=self.scores[rows], classes=self.classes[rows]
        )

    def best(self, most_per_class: int) -> Self:
        """The detections that are scored, best first."""
        found = self[np.argsort(-self.scores, kind="stable")]
        if len(found.scores) <= most_per_class:
            return found
        by_class = np.argsort(found.classes, kind="stable")
        classes = found.classes[by_class]
        places = np.arange(len(classes)) - np.searchsorted(classes, classes)
        return found[np.sort(by_class[places < most_per_class])]


@dataclass(frozen=True, eq=False)
class Objects:
    """One image's (K, 4) labelled boxes. Those that are `ignored` are regions, not objects."""

    boxes: wb.Array
    classes: wb.Array
    ignored: wb.Array
    own_areas: wb.Array | None = None
    """Where the labels give each object's area, as COCO gives that of its outline."""
    shapes: bool = False
    """Whether the labels also hold masks or keypoints."""

    def __getitem__(self, rows: wb.Array) -> Self:
        areas = None if self.own_areas is None else self.own_areas[rows]
        return type(self)(
            self.boxes[rows], self.classes[rows], self.ignored[rows], areas, self.shapes
        )

    def __fingerprint__(self) -> Any:
        """Stored baselines pair by the hash of just these, in just this form."""
        return None, {"boxes": self.boxes, "classes": self.classes, "ignored": self.ignored}

    @property
    def areas(self) -> wb.Array:
        """Each object's area in pixels: its own where that is known, and otherwise its box's."""
        of_boxes = sides(self.boxes).prod(axis=1)
        if self.own_areas is None:
            return of_boxes
        return np.where(np.isfinite(self.own_areas), self.own_areas, of_boxes)

    def with_boxes(self, boxes: wb.Array) -> Self:
        """The same objects in other boxes. Their own areas grow as the boxes do."""
        if self.own_areas is None:
            return replace(self, boxes=boxes)
        before, after = sides(self.boxes).prod(axis=1), sides(boxes).prod(axis=1)
        growth = np.divide(after, before, out=np.ones_like(after), where=before > 0)
        return replace(self, boxes=boxes, own_areas=self.own_areas * growth)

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
        return replace(self.with_boxes(boxes), ignored=self.ignored | slivers)


def has_shapes(found: Mapping[str, Any]) -> bool:
    """Whether a label or an output holds more than boxes."""
    return "masks" in found or "keypoints" in found


def sides(boxes: wb.Array) -> wb.Array:
    """Width and height."""
    return boxes[..., 2:] - boxes[..., :2]


def from_centres(boxes: wb.Array) -> wb.Array:
    """Corners, from the centre's x and y, the width and the height."""
    centres, half = boxes[..., :2], boxes[..., 2:] / 2
    return np.concatenate([centres - half, centres + half], axis=-1)


def clipped(boxes: wb.Array, size: wb.Size) -> wb.Array:
    height, width = size
    return boxes.clip(0, (width, height, width, height))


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
