"""Sums by class, which the metrics of every task share."""

from collections.abc import Iterable

import numpy as np

import washboard as wb


def weighted_counts(groups: wb.Array, samples: wb.Array, count: int, weights: wb.Array) -> wb.Array:
    """(B, count): how many items each group has, where an item weighs as much as its sample."""
    from scipy.sparse import csr_array

    order = np.argsort(groups, kind="stable")
    bounds = np.append(0, np.bincount(groups, minlength=count).cumsum())
    tally = csr_array((np.ones(len(groups)), samples[order], bounds), (count, weights.shape[1]))
    return (tally @ weights.T).T


def percent(part: wb.Array, whole: wb.Array) -> wb.Array:
    """NaN where the whole is nothing."""
    return np.divide(100 * part, whole, out=np.full(whole.shape, np.nan), where=whole > 0)


def samples_by_class(classes: wb.Array, samples: wb.Array) -> dict[int, wb.Array]:
    """The sample of each item, grouped by the item's class."""
    order = np.argsort(classes, kind="stable")
    present, starts = np.unique(classes[order], return_index=True)
    return dict(zip(present.tolist(), np.split(samples[order], starts)[1:], strict=True))


def share_of_rare(scores: Iterable[wb.Array]) -> float:
    """The share of the classes that few samples, blocks or groups hold, from each one's draws.

    A resample misses a class that k of them hold with a chance of about e^-k. So a class that is
    seen once counts fully, one that is seen twice by a third, and a common one not at all.
    """
    missed = [np.isnan(draws).mean() for draws in scores]
    return min(float(np.e * np.mean(missed)), 1) if missed else 0
