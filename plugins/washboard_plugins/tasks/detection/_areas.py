"""The area under precision-recall curves, as COCO takes it, for many weightings at once.

The loops are compiled, because NumPy would need an array of every hit under every resample.
"""

from functools import partial

import numpy as np

import washboard as wb
from washboard import tools

_RECALL_STEP, _RECALL_LEVELS = 0.01, 101
_inlined = partial(tools.compiled, inline=True)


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
    notable, claims = np.empty(most, np.intp), np.empty((most, draws), np.float32)
    claimed = np.zeros(draws, np.float32)
    true, spared, best = np.zeros_like(claimed), np.zeros_like(claimed), np.zeros(draws)
    for curve in range(curves):
        # Most detections miss at every threshold, so they are added up once for all thresholds.
        count = 0
        claimed.fill(0)
        for rank in range(bounds[curve], bounds[curve + 1]):
            _add(claimed, 1, weights, sample[rank])
            if matched[rank] or excused[rank]:
                notable[count] = rank
                for draw in range(draws):
                    claims[count, draw] = claimed[draw]
                count += 1

        drawn = objects[curve]
        for threshold in range(thresholds):
            bit, area = 1 << threshold, areas[threshold, curve]
            for rank in notable[:count]:
                if excused[rank] & bit:
                    _add(spared, 1, weights, sample[rank])
                elif matched[rank] & bit:
                    _add(true, 1, weights, sample[rank])

            best.fill(0)
            later_hit = -1
            for place in range(count - 1, -1, -1):
                rank = notable[place]
                if excused[rank] & bit:
                    _add(spared, -1, weights, sample[rank])
                elif matched[rank] & bit:
                    if rank + 1 != later_hit:  # precision only rises within a run of hits
                        _raise_envelope(area, best, true, claims[place], spared, drawn)
                    later_hit = rank
                    _add(true, -1, weights, sample[rank])
    return areas / _RECALL_LEVELS


@_inlined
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
        found = np.float64(true[draw])
        precision = found / (claimed[draw] - spared[draw])
        rise = precision - best[draw] if precision > best[draw] else 0.0
        best[draw] += rise
        area[draw] += rise * _levels_reached(found / objects[draw])


@_inlined
def _levels_reached(recall: float) -> float:
    """How many of COCO's recall levels are reached, by its own floating-point comparison."""
    nearest = np.floor(recall * (_RECALL_LEVELS - 1) + 0.5)
    return nearest + (1.0 if recall >= nearest * _RECALL_STEP else 0.0)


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


@_inlined
def _add(totals: wb.Array, sign: int, weights: wb.Array, sample: int) -> None:
    """Add a sample's weight in each draw to the totals, or take it away."""
    for draw in range(len(totals)):
        totals[draw] += np.float32(sign) * weights[sample, draw]
