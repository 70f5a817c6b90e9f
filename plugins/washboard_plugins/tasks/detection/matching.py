"""COCO's matching of one image's detections to its objects, at all ten IoU thresholds at once."""

import numpy as np

import washboard as wb
from washboard_plugins.tasks.detection.average_precision import IOU_THRESHOLDS
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Detections, Objects, overlaps

MOST_PER_CLASS = 100


def ranked(found: Detections) -> Detections:
    """The detections that COCO scores, best first."""
    found = found[np.argsort(-found.scores, kind="stable")]
    if len(found.scores) <= MOST_PER_CLASS:
        return found
    by_class = np.argsort(found.classes, kind="stable")
    classes = found.classes[by_class]
    places = np.arange(len(classes)) - np.searchsorted(classes, classes)
    return found[np.sort(by_class[places < MOST_PER_CLASS])]


def match(found: Detections, truth: Objects) -> tuple[wb.Array, wb.Array]:
    """Which ranked detections hit an object, and which are excused. Bit t is for threshold t."""
    alike = (found.classes[:, None] == truth.classes) | (truth.classes == ANY_CLASS)
    overlap = overlaps(found.boxes, truth) * alike
    reached = (1 << np.searchsorted(IOU_THRESHOLDS, overlap, side="right")) - 1

    rows, columns = np.nonzero(reached * ~truth.ignored)
    # Each detection in turn takes the closest free object, and the later one of two that tie.
    order = np.lexsort((-columns, -overlap[rows, columns], rows))
    pairs = np.column_stack([rows, columns, reached[rows, columns]])[order]
    hits, taken = [0] * len(found.scores), [0] * len(truth.classes)
    for row, column, bits in pairs.tolist():
        free = bits & ~(hits[row] | taken[column])
        hits[row] |= free
        taken[column] |= free

    matched = np.array(hits, np.int16)
    excused = reached[:, truth.ignored].max(axis=1, initial=0) & ~matched
    return matched, excused.astype(np.int16)


def naming(found: Detections, truth: Objects) -> tuple[int, int]:
    """How many objects have a box on them, and how many of those have none of the right class."""
    truth = truth[~truth.ignored]
    on = overlaps(found.boxes, truth) >= IOU_THRESHOLDS[0]
    located = on.any(axis=0).sum()
    return located, located - (on & (found.classes[:, None] == truth.classes)).any(axis=0).sum()
