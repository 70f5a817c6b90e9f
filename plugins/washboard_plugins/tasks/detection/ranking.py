"""Detections in the order in which precision-recall curves meet them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

import washboard as wb


def ranked(curve: wb.Array, score: wb.Array) -> wb.Array:
    """The order of detections by curve, then by falling score. Ties keep the order given."""
    by_score = _stable_order(-as_integers(score))
    return by_score[_stable_order(curve[by_score])]


def _stable_order(integers: wb.Array) -> wb.Array:
    """Sorting numbers that hold their own index is several times faster than a stable argsort."""
    if integers.max(initial=0) >= 2**31:  # it leaves no room for the index
        return np.argsort(integers, kind="stable")
    keys = integers.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(keys))
    keys.sort()
    return keys & 0xFFFFFFFF


def as_integers(score: wb.Array) -> wb.Array:
    """Number the float32 values in their order, so that neighbours differ by 1."""
    bits = score.astype(np.float32).view(np.int32)
    return np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)


def as_scores(integers: wb.Array) -> wb.Array:
    """The inverse of `as_integers`."""
    sizes = np.abs(integers).astype(np.int32).view(np.float32)
    return np.where(integers < 0, -sizes, sizes)


def changes(values: wb.Array) -> wb.Array:
    """Whether each value differs from the one before."""
    return np.append(True, values[1:] != values[:-1])[: len(values)]


@dataclass(frozen=True)
class Ranking:
    """Detections by curve, then by falling score."""

    curve: wb.Array
    sample: wb.Array
    score: wb.Array
    matched: wb.Array
    excused: wb.Array

    def __getitem__(self, rows: wb.Array) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def areas(
        self, curves: wb.Array, thresholds: int, weights: wb.Array, objects: wb.Array
    ) -> wb.Array:
        """The (thresholds, B, curves) AP from 0 to 1, given the (B, curves) objects that are drawn.

        `curves` is sorted, and holds every detection's curve.
        """
        from washboard_plugins.tasks.detection._areas import areas_under

        ranking, weights = self._with_repeats(weights)
        areas = areas_under(
            np.append(ranking.curve.searchsorted(curves), len(ranking.curve)),
            ranking.sample,
            ranking.matched,
            ranking.excused,
            np.array(weights.T, np.float32, order="C"),
            np.array(objects.T, np.float64, order="C"),
            thresholds,
        )
        return areas.transpose(0, 2, 1)

    def _with_repeats(self, weights: wb.Array) -> tuple[Self, wb.Array]:
        """Spell out the ties for which a weight is not the same as repeating the image.

        An image's tied hit and miss rank as hit, miss, hit, miss when it is drawn twice. Such a
        run is listed once for each draw, and the k-th copy counts where there is a k-th draw.
        """
        tied = ~(changes(self.curve) | changes(self.sample) | changes(self.score))
        unlike = tied & changes(self.matched)
        if not unlike.any() or weights.max() <= 1:
            return self, weights
        run = np.cumsum(~tied)
        mixed = np.isin(run, run[unlike])
        samples, place = np.unique(self.sample[mixed], return_inverse=True)
        copies = range(int(np.ceil(weights[:, samples].max())))
        # Each copy belongs to a further sample, whose weight is 0 or 1.
        further = [(weights[:, samples] - copy).clip(0, 1) for copy in copies]
        owners = [weights.shape[1] + copy * len(samples) + place for copy in copies]
        rows = np.concatenate([np.flatnonzero(~mixed), *[np.flatnonzero(mixed)] * len(copies)])
        spelled = replace(self[rows], sample=np.concatenate([self.sample[~mixed], *owners]))
        return spelled[np.argsort(run[rows], kind="stable")], np.hstack([weights, *further])
