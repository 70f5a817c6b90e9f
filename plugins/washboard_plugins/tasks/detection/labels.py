"""A sample's label, as a dataset gives it: a dict in the manner of torchvision's targets.

- `boxes`: (K, 4), as x1, y1, x2, y2 in the upright image's pixels.
- `labels`: K class names, or indices into the dataset's `classes`. None marks a region that
  excuses every class.
- `iscrowd`, optional: K flags, true for an ignore region.
- `size`, optional: the height and width that the boxes were drawn on.
- `relative`, optional: true if the boxes are fractions of the width and height.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import key
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Objects, sides

# Labelling tools round, and people drag a little past the edge.
_OVERSHOOT_PIXELS = 2
_OVERSHOOT_SHARE = 0.02


@dataclass(frozen=True)
class Annotation:
    """A label that has been checked as far as it can be without its image."""

    objects: Objects
    size: wb.Size | None
    relative: bool

    def on(self, size: wb.Size) -> Objects:
        """The objects in an image of this size."""
        if self.size and self.size != size:
            raise wb.InputError(
                f"the labels are for a {self.size[1]}x{self.size[0]} image, but it is "
                f"{size[1]}x{size[0]}. Use the original image, or rescale the labels with it."
            )
        limits = np.array(size[::-1] * 2)
        boxes = self.objects.boxes * limits if self.relative else self.objects.boxes
        slack = np.maximum(_OVERSHOOT_PIXELS, _OVERSHOOT_SHARE * limits)
        if (outside := ((boxes < -slack) | (boxes > limits + slack)).any(axis=1)).any():
            raise wb.InputError(
                f"{_named(boxes, outside)} lies outside its {size[1]}x{size[0]} image. "
                "Correct the box, or check that the labels belong to these images."
            )
        return replace(self.objects, boxes=boxes)


def parse(raw: Any, classes: Mapping[str, int], count: int) -> Annotation:
    """Check a label. `classes` gives each name's index; `count` bounds indices, unless it is 0."""
    try:
        boxes = np.asarray(raw["boxes"], np.float64)
        names = raw["labels"].tolist() if hasattr(raw["labels"], "tolist") else list(raw["labels"])
        crowds = np.asarray(raw.get("iscrowd", [False] * len(names)), bool)
    except (TypeError, KeyError, IndexError, ValueError) as error:
        raise wb.InputError(
            "a detection label is a dict of `boxes` (K, 4) and `labels` (K,), "
            f"but this is {str(raw)[:60]}."
        ) from error
    boxes = boxes if boxes.size else boxes.reshape(0, 4)
    if boxes.shape != (len(names), 4) or crowds.shape != (len(names),):
        raise wb.InputError(
            f"there are {len(names)} labels for boxes of shape {boxes.shape}. "
            "Give each box x1, y1, x2, y2 and one label."
        )
    if (broken := ~(np.isfinite(boxes).all(axis=1) & (sides(boxes) >= 0).all(axis=1))).any():
        raise wb.InputError(
            f"{_named(boxes, broken)} has a width or height that is negative or not a number. "
            "Correct the box."
        )
    indices = np.array([_index(name, classes, count) for name in names], int)
    size = raw.get("size")
    annotation = Annotation(
        Objects(boxes, indices, crowds | (indices == ANY_CLASS)),
        (int(size[0]), int(size[1])) if size is not None else None,
        bool(raw.get("relative")),
    )
    if annotation.size:
        annotation.on(annotation.size)  # so that a stray box is found before the run
    return annotation


def _index(label: Any, classes: Mapping[str, int], count: int) -> int:
    if label is None:
        return ANY_CLASS
    if isinstance(label, str):
        if label in classes:
            return classes[label]
        if alike := [index for name, index in classes.items() if key(name) == key(label)]:
            return alike[0]
        hint = tools.suggest(label, classes) if classes else "List them."
        raise wb.InputError(f"'{label}' is not among the dataset's `classes`. {hint}")
    if label != int(label) or not 0 <= label < (count or np.inf):
        raise wb.InputError(
            f"there is no class {label}: the dataset names {count} `classes`, counted from 0. "
            "Correct the label or the list."
        )
    return int(label)


def _named(boxes: wb.Array, faulty: Any) -> str:
    first = int(faulty.argmax())
    return f"box {first + 1} ({', '.join(f'{value:g}' for value in boxes[first])})"
