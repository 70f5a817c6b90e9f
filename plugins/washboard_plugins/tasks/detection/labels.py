"""A sample's label, as a dataset gives it: a dict in the manner of torchvision's targets.

- `boxes`: (K, 4), as x1, y1, x2, y2 in the image's pixels.
- `labels`: K class names, or indices into the dataset's `classes`. None marks a region that
  excuses every class.
- `box_format`, optional: `xywh` or `cxcywh`, if they are not.
- `iscrowd`, optional: K flags, true for an ignore region.
- `area`, optional: K areas in pixels, where an object's own is less than its box's.
- `size`, optional: the height and width that the boxes were drawn on.
- `relative`, optional: true if the boxes are fractions of the width and height.
- `masks` or `keypoints`, optional: any value. They are not scored, and the metric's title says so.

`dialects.py` brings other spellings into this form.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import key
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Objects, clipped, has_shapes, sides
from washboard_plugins.tasks.detection.keys import DatasetKeys

# Labelling tools round, and people drag a little past the edge.
_OVERSHOOT_PIXELS = 2
_OVERSHOOT_SHARE = 0.02


@dataclass(frozen=True)
class Annotation:
    """A label that has been checked as far as it can be without its image."""

    objects: Objects
    size: wb.Size | None
    relative: bool

    def on(self, size: wb.Size, keys: DatasetKeys) -> Objects:
        """The objects in an image of this size."""
        drawn_on = self.size or size
        if drawn_on != size and not keys.rescale_boxes:
            raise wb.InputError(
                f"the labels are for a {drawn_on[1]}x{drawn_on[0]} image, but it is "
                f"{size[1]}x{size[0]}. Use the original image or, if it was only resized, give "
                "the dataset `rescale_boxes: true`."
            )
        limits = np.array(size[::-1] * 2)
        scale = limits if self.relative else limits / np.array(drawn_on[::-1] * 2)
        objects = self.objects.with_boxes(self.objects.boxes * scale)
        if keys.past_edge == "clip":
            boxes = clipped(objects.boxes, size)
            unseen = (sides(boxes) == 0).any(axis=1)
            return replace(objects.with_boxes(boxes), ignored=objects.ignored | unseen)
        slack = np.maximum(_OVERSHOOT_PIXELS, _OVERSHOOT_SHARE * limits)
        outside = ((objects.boxes < -slack) | (objects.boxes > limits + slack)).any(axis=1)
        if outside.any() and keys.past_edge is None:
            raise wb.InputError(
                f"{_first_box(objects.boxes, outside)} lies outside its {size[1]}x{size[0]} image. If "
                "the labels do belong to these images, give the dataset `past_edge: clip` to cut "
                "boxes off at the edge, or `past_edge: keep` for a model that predicts them whole."
            )
        return objects


def parse(raw: Mapping[str, Any], keys: DatasetKeys, indices: Mapping[str, int]) -> Annotation:
    """Check a label. `indices` gives the place of each of the dataset's classes."""
    boxes = raw["boxes"]
    broken = ~(np.isfinite(boxes).all(axis=1) & (sides(boxes) >= 0).all(axis=1))
    if broken.any():
        raise wb.InputError(
            f"{_first_box(boxes, broken)} has a width or height that is negative or not a number. "
            "Correct the box."
        )
    classes = np.array([_index(name, indices, len(keys.classes)) for name in raw["labels"]], int)
    ignored = raw["iscrowd"] | (classes == ANY_CLASS)
    objects = Objects(boxes, classes, ignored, raw.get("area"), has_shapes(raw))
    annotation = Annotation(objects, raw.get("size"), bool(raw.get("relative")))
    if annotation.size:
        annotation.on(annotation.size, keys)  # so that a stray box is found before the run
    return annotation


def upright(raw: Mapping[str, Any], turn: wb.Turn) -> Mapping[str, Any]:
    """The label for the upright picture, which is what a run decodes."""
    size = raw.get("size")
    is_clear = size in (turn.stored_size, turn.size) or turn.declared
    if not len(raw["boxes"]) and not turn.declared:
        return {**raw, "size": turn.size if size == turn.stored_size else size}
    if not turn.applies_to(size if is_clear else None):
        return raw
    if size and size != turn.size:
        turn = replace(turn, stored_size=size)
    boxes = turn.boxes(raw["boxes"], relative=bool(raw.get("relative")))
    return {**raw, "boxes": boxes, "size": size and turn.size}


def _index(label: Any, indices: Mapping[str, int], count: int) -> int:
    if label is None:
        return ANY_CLASS
    if isinstance(label, str):
        if label in indices:
            return indices[label]
        alike = [index for name, index in indices.items() if key(name) == key(label)]
        if alike:
            return alike[0]
        hint = tools.suggest(label, indices) if indices else "List them."
        raise wb.InputError(f"'{label}' is not among the dataset's `classes`. {hint}")
    if label != int(label) or not 0 <= label < (count or np.inf):
        raise wb.InputError(
            f"there is no class {label}: the dataset names {count} `classes`, counted from 0. "
            "Correct the label or the list."
        )
    return int(label)


def _first_box(boxes: wb.Array, faulty: Any) -> str:
    first = int(faulty.argmax())
    return f"box {first + 1} ({', '.join(f'{value:g}' for value in boxes[first])})"
