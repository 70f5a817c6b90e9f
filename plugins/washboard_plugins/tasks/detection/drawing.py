"""Boxes on a picture, coloured by whether the model got them right."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._colours import BLACK, BLUE, GREY, ORANGE, YELLOW, Colour
from washboard_plugins.tasks.detection import matching
from washboard_plugins.tasks.detection.boxes import Detections, Objects, overlaps

IGNORED, LABELLED, DETECTED = "not scored", "labelled", "detected"
FOUND, FALSE, MISSED = "found", "false alarm (x)", "missed (dashed)"
# In the order of drawing, so that mistakes lie on top.
_COLOURS = {
    IGNORED: GREY,
    LABELLED: BLUE,
    DETECTED: ORANGE,
    FOUND: BLUE,
    FALSE: ORANGE,
    MISSED: YELLOW,
}
_FONT = cv2.FONT_HERSHEY_SIMPLEX


@dataclass(frozen=True, eq=False)
class Mark:
    """One box to draw."""

    kind: str
    box: wb.Array
    tag: str = ""


def marks(
    truth: Objects | None, found: Detections | None, name: Callable[[int], str]
) -> list[Mark]:
    """Each detection and each missed object, as matched at an IoU of 0.5. `found` is ranked."""
    regions = [] if truth is None else [Mark(IGNORED, box) for box in truth.boxes[truth.ignored]]
    if found is None:
        return [] if truth is None else regions + _named(LABELLED, truth[~truth.ignored], name)
    kinds = [DETECTED] * len(found.scores)
    missed = []
    if truth is not None:
        hit, excused = ((bits & 1).astype(bool) for bits in matching.match(found, truth)[:2])
        kinds = np.select([hit, excused], [FOUND, IGNORED], FALSE).tolist()
        missed = _named(MISSED, _left_over(truth[~truth.ignored], found[hit]), name)
    detections = [
        Mark(kind, box, f"{'x ' if kind == FALSE else ''}{name(index)} {score:.2f}")
        for kind, box, index, score in zip(
            kinds, found.boxes, found.classes, found.scores, strict=True
        )
    ]
    return regions + detections + missed


def draw(picture: wb.Image, scale: float, shown: Sequence[Mark]) -> wb.Image:
    picture = picture.copy()
    height, width = tools.size_of(picture)
    placed = [
        (mark, np.rint(mark.box * scale).clip(0, [width - 1, height - 1] * 2).astype(int).tolist())
        for kind in _COLOURS
        for mark in reversed(shown)  # the most confident is drawn last
        if mark.kind == kind
    ]
    for mark, corners in placed:
        _draw_box(picture, mark.kind, corners)
    for mark, corners in placed:
        if mark.tag:
            _draw_tag(picture, mark, corners)
    return picture


def key(shown: Sequence[Mark]) -> dict[str, Colour]:
    kinds = {mark.kind for mark in shown}
    return {kind: colour for kind, colour in _COLOURS.items() if kind in kinds}


def caption(shown: Sequence[Mark], *, labelled: bool, confidence: float | None) -> str:
    """Counts of what is drawn. `confidence` is the cut-off, or None if nothing was predicted."""
    counts = Counter(mark.kind for mark in shown)
    if confidence is None:
        return f"{counts[LABELLED]} labelled" if labelled else ""
    cut_off = f"at confidence {confidence:g} or more"
    if not labelled:
        return f"{counts[DETECTED]} detected {cut_off}"
    objects = counts[FOUND] + counts[MISSED]
    words = f"found {counts[FOUND]} of {objects} {cut_off}, {counts[FALSE]} false"
    misses = Counter(mark.tag for mark in shown if mark.kind == MISSED).most_common()
    listed = tools.abridge((f"{name} ({count})" for name, count in misses), 4)
    return f"{words}; missed {listed}" if misses else words


def _named(kind: str, objects: Objects, name: Callable[[int], str]) -> list[Mark]:
    pairs = zip(objects.boxes, objects.classes, strict=True)
    return [Mark(kind, box, name(index)) for box, index in pairs]


def _left_over(objects: Objects, hits: Detections) -> Objects:
    """The objects that remain once each hit has taken the closest free one of its class."""
    free = np.ones(len(objects.classes), bool)
    closeness = overlaps(hits.boxes, objects) * (hits.classes[:, None] == objects.classes)
    for row in closeness:
        free[np.argsort(row * free, kind="stable")[-1]] = False
    return objects[free]


def _draw_box(picture: wb.Image, kind: str, corners: Sequence[int]) -> None:
    x1, y1, x2, y2 = corners
    thickness = 1 if kind == IGNORED else max(2, round(picture.shape[1] / 400))
    if kind != MISSED:
        cv2.rectangle(picture, (x1, y1), (x2, y2), _COLOURS[kind], thickness)
        return
    cv2.rectangle(picture, (x1, y1), (x2, y2), BLACK, thickness)
    dash = 3 * thickness
    for x in range(x1, x2 + 1, 2 * dash):
        for y in (y1, y2):
            cv2.line(picture, (x, y), (min(x + dash, x2), y), YELLOW, thickness)
    for y in range(y1, y2 + 1, 2 * dash):
        for x in (x1, x2):
            cv2.line(picture, (x, y), (x, min(y + dash, y2)), YELLOW, thickness)


def _draw_tag(picture: wb.Image, mark: Mark, corners: Sequence[int]) -> None:
    """A tag is above its box, inside it if false and under it if missed, so that none hides another."""
    height, width = tools.size_of(picture)
    size = max(0.38, width / 1900)
    (length, rise), _ = cv2.getTextSize(mark.tag, _FONT, size, 1)
    left = max(0, min(corners[0], width - length - 3))
    box_top, box_bottom = corners[1], corners[3]
    bottom = {MISSED: box_bottom + rise + 4, FALSE: box_top + rise + 4}.get(mark.kind, box_top)
    bottom = min(max(bottom, rise + 4), height - 1)
    top_left, bottom_right = (left, bottom - rise - 4), (left + length + 2, bottom)
    cv2.rectangle(picture, top_left, bottom_right, _COLOURS[mark.kind], cv2.FILLED)
    cv2.putText(picture, mark.tag, (left + 1, bottom - 3), _FONT, size, BLACK, 1, cv2.LINE_AA)
