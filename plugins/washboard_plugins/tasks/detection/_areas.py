"""The area under precision-recall curves, as COCO takes it, for many weightings at once.

The loops are compiled, because NumPy would need an array of every hit under every resample.
"""

import numpy as np

import washboard as wb
from washboard import tools

_RECALL_STEP, _RECALL_LEVELS = 0.01, 101


@tools.compiled
def areas_under(
    bounds: wb.Array,
    sample: wb.Array,
    matched: wb.Array,
    excused: wb.Array,
    weights: wb.Array,
    objects: wb.Array,
    thresholds: int,
) -> wb.Array:
    """The (thresholds, curves, B) AP from 0 to 1, which is meaningless where no object is drawn.

    Each curve's detections lie between two `bounds`, best first. The `weights` are (samples, B),
    and `objects` holds the (curves, B) objects that they draw.
    """
    curves, draws = objects.shape
    areas = np.zeros((thresholds, curves, draws))
    most = _most_notable(bounds, matched, excused)
    notable, claims = np.empty(most, np.intp), np.empty((most + 1, draws), np.float32)
    true, spared, best = np.zeros(draws), np.zeros(draws), np.zeros(draws)
    for curve in range(curves):
        # Most detections miss at every threshold, so they are added up once for all thresholds.
        count = 0
        claims[0] = 0
        for rank in range(bounds[curve], bounds[curve + 1]):
            _add(claims[count], weights[sample[rank]])
            if matched[rank] or excused[rank]:
                notable[count] = rank
                count += 1
                claims[count] = 0
                _add(claims[count], claims[count - 1])

        for threshold in range(thresholds):
            bit, area = 1 << threshold, areas[threshold, curve]
            for rank in notable[:count]:
                if excused[rank] & bit:
                    _add(spared, weights[sample[rank]])
                elif matched[rank] & bit:
                    _add(true, weights[sample[rank]])

            best.fill(0)
            later_hit = -1
            for place in range(count - 1, -1, -1):
                rank = notable[place]
                if excused[rank] & bit:
                    _subtract(spared, weights[sample[rank]])
                elif matched[rank] & bit:
                    if rank + 1 != later_hit:  # precision only rises within a run of hits
                        _raise_envelope(area, best, true, claims[place], spared, objects[curve])
                    later_hit = rank
                    _subtract(true, weights[sample[rank]])
    return areas


@tools.compiled
def _raise_envelope(
    area: wb.Array,
    best: wb.Array,
    true: wb.Array,
    claimed: wb.Array,
    spared: wb.Array,
    objects: wb.Array,
) -> None:
    """A hit that is more precise than all later ones lifts every recall level that it reaches."""
    for draw in range(len(area)):
        precision = true[draw] / (claimed[draw] - spared[draw])
        rise = precision - best[draw] if precision > best[draw] else 0.0
        best[draw] += rise
        # This is COCO's own floating-point comparison with its recall levels.
        recall = true[draw] / objects[draw]
        nearest = np.floor(recall * (_RECALL_LEVELS - 1) + 0.5)
        reached = nearest + (1.0 if recall >= nearest * _RECALL_STEP else 0.0)
        area[draw] += rise * reached * (1 / _RECALL_LEVELS)


@tools.compiled
def _most_notable(bounds: wb.Array, matched: wb.Array, excused: wb.Array) -> int:
    """The most detections of one curve that are matched or excused at some threshold."""
    most = 0
    for curve in range(len(bounds) - 1):
        count = 0
        for rank in range(bounds[curve], bounds[curve + 1]):
            count += (matched[rank] | excused[rank]) != 0
        most = max(most, count)
    return most


@tools.compiled
def _add(totals: wb.Array, amounts: wb.Array) -> None:
    for draw in range(len(totals)):
        totals[draw] += amounts[draw]


@tools.compiled
def _subtract(totals: wb.Array, amounts: wb.Array) -> None:
    for draw in range(len(totals)):
        totals[draw] -= amounts[draw]
