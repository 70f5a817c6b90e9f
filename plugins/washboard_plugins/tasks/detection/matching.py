"""COCO's matching of one image's detections to its objects, at all ten IoU thresholds at once."""

import numpy as np

import washboard as wb
from washboard_plugins.tasks.detection.box_metric import EVERY_THRESHOLD, IOU_THRESHOLDS, SIZES
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Detections, Objects, overlaps, sides


def match(found: Detections, truth: Objects) -> tuple[wb.Array, wb.Array]:
    """Which ranked detections hit an object, and which are excused. Bit t is for threshold t."""
    matched, excused = _assign(found, truth, EVERY_THRESHOLD * ~truth.ignored, copies=1)
    return matched.astype(np.int16), excused.astype(np.int16)


def by_size(found: Detections, truth: Objects, counted: wb.Array) -> wb.Record:
    """The same for each of COCO's sizes, ten bits each, and the sizes of the `counted` objects.

    A detection is excused if it takes an object of another size, or takes none and is itself of
    another size.
    """
    objects_fit, boxes_fit = _fit(truth.areas), _fit(sides(found.boxes).prod(axis=1))
    size_bits = EVERY_THRESHOLD << len(IOU_THRESHOLDS) * np.arange(len(SIZES))
    wanted = (objects_fit @ size_bits) * ~truth.ignored
    matched, excused = _assign(found, truth, wanted, copies=len(SIZES))
    return {
        "sized_matched": matched.astype(np.int32),
        "sized_excused": (excused | (~boxes_fit @ size_bits) & ~matched).astype(np.int32),
        "object_sizes": (objects_fit[counted] @ 2 ** np.arange(len(SIZES))).astype(np.int8),
    }


def _fit(areas: wb.Array) -> wb.Array:
    """(K, sizes): whether each area is of each size. One on a border is of both."""
    least, greatest = np.transpose(list(SIZES.values()))
    return (least <= areas[:, None]) & (areas[:, None] <= greatest)


def _assign(
    found: Detections, truth: Objects, wanted: wb.Array, copies: int
) -> tuple[wb.Array, wb.Array]:
    """Each detection's bits in which it takes a wanted object, and in which it takes another.

    Each bit is a matching of its own: there are `copies` sets of the thresholds, and `wanted` holds
    the bits in which each object is to be found.
    """
    alike = (found.classes[:, None] == truth.classes) | (truth.classes == ANY_CLASS)
    overlap = overlaps(found.boxes, truth) * alike
    rows, columns = np.nonzero(overlap >= IOU_THRESHOLDS[0])
    overlap = overlap[rows, columns]
    reached = (1 << np.searchsorted(IOU_THRESHOLDS, overlap, side="right")) - 1
    reached *= sum(1 << len(IOU_THRESHOLDS) * copy for copy in range(copies))
    # Each detection in turn takes the closest free object, and the later one of two that tie.
    order = np.lexsort((-columns, -overlap, rows))
    pairs = np.column_stack([rows, columns, reached, wanted[columns]])[order].tolist()

    hits, taken = [0] * len(found.scores), [0] * len(truth.classes)
    for row, column, bits, is_wanted in pairs:
        free = bits & is_wanted & ~(hits[row] | taken[column])
        hits[row] |= free
        taken[column] |= free
    # Those left over may take an unwanted object. An ignore region is never used up.
    excused, is_region = [0] * len(found.scores), truth.ignored.tolist()
    for row, column, bits, is_wanted in pairs:
        free = bits & ~(is_wanted | hits[row] | excused[row] | taken[column])
        excused[row] |= free
        taken[column] |= 0 if is_region[column] else free
    return np.array(hits, np.int64), np.array(excused, np.int64)


def naming(found: Detections, truth: Objects) -> tuple[int, int]:
    """How many objects have a box on them, and how many of those have none of the right class."""
    truth = truth[~truth.ignored]
    on = overlaps(found.boxes, truth) >= IOU_THRESHOLDS[0]
    located = on.any(axis=0).sum()
    return located, located - (on & (found.classes[:, None] == truth.classes)).any(axis=0).sum()
