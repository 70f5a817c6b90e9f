"""A seeded bootstrap over samples, blocks of frames or groups, and the intervals that it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from washboard.arrays import Array
from washboard.results import Estimate
from washboard.scoring import intervals, serial

DRAWS = 250
TAIL = 0.025
"""The chance that a figure lies beyond one end of its 95% interval."""
_FEWEST_BLOCKS = 8
_FEWEST_FOR_AN_INTERVAL = 3.5  # of the effective count, so four clusters of about one size will do
_SERIES_QUANTILE = 0.9


@dataclass(frozen=True, eq=False)
class Resampling:
    """Samples that are drawn together form a cluster: one sample, a block or a group."""

    clusters: Array
    """Each sample's cluster, from 0."""
    description: str
    seed: int
    in_order: bool = False
    """Whether the samples follow each other as frames do, so that blocks may be alike too."""
    video: bool = False
    """Whether the dataset says so, rather than its scores alone."""
    classes: Array | None = None
    """Each sample's class, from 0, if the samples are sorted by it."""
    widening: float = 1
    """By how much a standard error is raised, because the scores drift for longer than a block."""
    doubt: str | None = None
    """Why there is no interval. A paired test is still made."""

    @cached_property
    def count(self) -> int:
        return int(self.clusters.max(initial=-1)) + 1

    @cached_property
    def weights(self) -> Array:
        """(1 + DRAWS, N). The first row is the data as it is."""
        rng = np.random.default_rng(self.seed)
        draws = rng.multinomial(self.count, np.full(self.count, 1 / self.count), DRAWS)
        weights = np.vstack([np.ones(self.count), draws])[:, self.clusters]
        weights.flags.writeable = False
        return weights

    def among(self, samples: Array) -> "Resampling":
        """What judges the draws of a score that rests on only these samples."""
        if len(samples) == len(self.clusters):
            return self
        return replace(self, clusters=np.unique(self.clusters[samples], return_inverse=True)[1])

    @cached_property
    def effective_count(self) -> float:
        """Unequal clusters count for fewer (Kish)."""
        sizes = np.bincount(self.clusters)
        return float(sizes.sum() ** 2 / max((sizes**2).sum(), 1))

    @cached_property
    def freedom(self) -> float:
        """Degrees of freedom of a standard error: those of the clusters and of the finite draws."""
        return 1 / (1 / max(self.effective_count - 1, 1) + 1 / (DRAWS - 1))

    def suited_to(self, series: Array) -> "Resampling":
        """What judges the draws of a figure whose samples have these scores of their own."""
        known = np.isfinite(series)
        if not self.in_order or known.sum() < 2:
            return replace(self, widening=1, doubt=None)
        doubt, widening = None, 1.0
        if serial.too_few_episodes(series[known], video=self.video):
            doubt = "the score changes too seldom from frame to frame for an interval"
        scores = serial.within_classes(series, self.classes)[known]
        if serial.drifts(scores, len(self.clusters) / self.count):
            totals = np.bincount(self.clusters[known], scores - scores.mean())
            blocks = max(len(np.unique(self.clusters[known])), 2)
            by_blocks = np.sqrt(totals @ totals * blocks / (blocks - 1)) / len(scores)
            ratio = float(serial.drifting_error(scores) / by_blocks) if by_blocks > 1e-9 else 1
            widening = max(1, ratio)
        return replace(self, widening=widening, doubt=doubt)

    def error(self, values: Array) -> float:
        """The standard error of `values[0]`; NaN if there is nothing to resample."""
        draws = _finite_draws(values)
        if self.count < 2 or len(draws) < DRAWS // 2:
            return np.nan
        count, spread = max(self.effective_count, 2), float(draws.std(ddof=1))
        if spread < 1e-9 * max(abs(values[0]), 1):  # only rounding
            return 0.0
        return spread * float(np.sqrt(count / (count - 1))) * self.widening

    def critical(self, tail: float) -> float:
        return float(special.stdtrit(self.freedom, 1 - tail))

    def estimate(self, values: Array, unit: str | None = None, tail: float = TAIL) -> Estimate:
        """Give a score's `unit`, so that its interval stays in its range, but not a difference's."""
        value = float(values[0])
        if not np.isfinite(value):
            return Estimate(reason="it is not a finite number")
        error = self.error(values)
        if self.effective_count < _FEWEST_FOR_AN_INTERVAL or np.isnan(error):
            return Estimate(value=value, reason="too few independent samples for an interval")
        if self.doubt:
            return Estimate(value=value, reason=self.doubt)
        t, draws = self.critical(tail), _finite_draws(values)
        least, most = -np.inf, np.inf
        if unit == "%" and -1e-9 <= value <= 100 + 1e-9:
            low, high = intervals.of_share(value, error, t, self.count)
            least, most = 0, 100
        elif unit is not None and min(value, draws.min()) > 0:
            low, high = intervals.of_error(value, error, t)
            least = 0
        else:
            low, high = intervals.of_difference(value, error, t, draws)
            if unit is not None and min(value, draws.min()) == 0:  # a count of rare events
                least = 0
        bias = intervals.bias(value, draws) if error else 0
        low, high = max(low - max(bias, 0), least), min(high - min(bias, 0), most)
        return Estimate(value=value, low=min(low, value), high=max(high, value))

    def p_positive(self, differences: Array) -> float:
        """The one-sided p-value for a paired difference being above 0."""
        value, error = differences[0], self.error(differences)
        if not value > 0 or np.isnan(error):
            return 1.0
        tail = float(special.stdtr(self.freedom, -value / error)) if error else 0.0
        # However alike they are, N differences share one sign by chance this often.
        return max(tail, 0.5 ** len(self.clusters))

    def p_gap(self, gap: float, influence: Array, first: Array, second: Array) -> float:
        """The same for a gap between two sets of samples, given how far each sample moves it."""
        count = min(self.among(first).effective_count, self.among(second).effective_count)
        if count < _FEWEST_FOR_AN_INTERVAL or not gap > 0:
            return 1.0
        totals = np.bincount(self.clusters, influence)
        error = np.sqrt(totals @ totals * count / (count - 1)) * self.widening
        return float(special.stdtr(count - 1, -gap / error)) if error else 0.0


def choose_resampling(
    series: Iterable[Array],
    count: int,
    groups: Sequence[str | None] | None,
    video: bool,
    seed: int,
    classes: Array | None = None,
) -> Resampling:
    """`series` are per-sample scores in the dataset's order; `classes` are each sample's."""
    series = list(series)
    if groups is not None and any(group is not None for group in groups):
        return _by_group(series, groups, video, seed)
    classes = None if video or classes is None else _if_sorted(classes)
    lengths = [serial.block_length(scores, classes) for scores in series]
    length = np.quantile(lengths, _SERIES_QUANTILE) if lengths else 1
    length = max(length, count ** (1 / 3)) if video else length
    blocks = min(count, max(int(count / length), _FEWEST_BLOCKS))
    if blocks > count / 1.5:
        why = "too few for blocks" if length >= 1.5 else "their scores show no serial correlation"
        clusters, description = np.arange(count), f"single samples were resampled ({why})"
    else:
        why = "the dataset is a sequence" if video else "their scores are serially correlated"
        clusters = np.arange(count) * blocks // count
        description = (
            f"{blocks} blocks of about {count / blocks:.0f} samples were resampled ({why})"
        )
    resampling = Resampling(clusters, description, seed, bool(length >= 1.5), video, classes)
    if not resampling.in_order or not series:
        return resampling
    # A figure that is not matched to a series of its own is judged as the middle one is.
    suited = [resampling.suited_to(scores) for scores in series]
    doubts, widenings = zip(*((own.doubt, own.widening) for own in suited), strict=True)
    doubt = doubts[0] if all(doubts) else None
    return replace(resampling, widening=float(np.median(widenings)), doubt=doubt)


def _by_group(
    series: Sequence[Array], groups: Sequence[str | None], video: bool, seed: int
) -> Resampling:
    """Samples without a group are resampled as they would be if there were no groups."""
    loose = np.array([group is None for group in groups])
    names, numbers = np.unique(np.array(groups, str)[~loose], return_inverse=True)
    clusters = np.zeros(len(groups), np.intp)
    clusters[~loose] = numbers
    description = f"{len(names)} whole groups were resampled"
    if loose.any():
        rest = choose_resampling([part[loose] for part in series], loose.sum(), None, video, seed)
        clusters[loose] = len(names) + rest.clusters
        description += f", and of the {loose.sum()} samples without a group, {rest.description}"
    return Resampling(clusters, description, seed)


def _if_sorted(classes: Array) -> Array | None:
    """The classes, numbered from 0, if the samples come class by class."""
    changes = np.count_nonzero(classes[1:] != classes[:-1])
    present, numbers = np.unique(classes, return_inverse=True)
    is_sorted = len(present) > 1 and changes <= min(2 * len(present), len(classes) / 2)
    return numbers if is_sorted else None


def _finite_draws(values: Array) -> Array:
    draws = values[1:]
    return draws[np.isfinite(draws)]


def holm(p_values: Sequence[float]) -> Array:
    """Holm's correction, which holds the chance of any false alarm whatever the dependence."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]
