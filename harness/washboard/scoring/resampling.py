"""A seeded bootstrap over samples, blocks of frames or groups, and the intervals that it gives."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import fft, special

from washboard.arrays import Array
from washboard.results import Estimate

DRAWS = 250
_FEWEST_BLOCKS = 8
_VARIANCE_MISSED = 0.05  # the share of the variance that a block's edges may cut off
_SERIES_QUANTILE = 0.9


@dataclass(frozen=True, eq=False)
class Resampling:
    """Samples that are drawn together form a cluster: one sample, a block or a group."""

    clusters: Array
    """Each sample's cluster, from 0."""
    description: str
    seed: int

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

    def error(self, values: Array) -> float:
        """The standard error of `values[0]`; NaN if there is nothing to resample."""
        draws = values[1:][np.isfinite(values[1:])]
        if self.count < 2 or len(draws) < DRAWS // 2:
            return np.nan
        count = max(self.effective_count, 2)
        return float(draws.std(ddof=1) * np.sqrt(count / (count - 1)))

    def critical(self, tail: float) -> float:
        return float(special.stdtrit(self.freedom, 1 - tail))

    def estimate(self, values: Array, unit: str | None = None) -> Estimate:
        """A score's interval stays in its range if `unit` is given; a difference's is symmetric."""
        if not np.isfinite(value := float(values[0])):
            return Estimate(reason="it is not a finite number")
        if np.isnan(error := self.error(values)):
            return Estimate(value=value, reason="too few independent samples for an interval")
        t = self.critical(0.025)
        if unit == "%" and -1e-9 <= value <= 100 + 1e-9:
            low, high = self._wilson(float(np.clip(value / 100, 0, 1)), error / 100, t)
        elif unit is not None and values.min() > 0:  # errors are skewed: work on their logarithm
            low, high = value * np.exp(np.array([-t, t]) * error / value)
        else:
            low, high = value - t * error, value + t * error
        return Estimate(value=value, low=min(low, value), high=max(high, value))

    def _wilson(self, share: float, error: float, t: float) -> tuple[float, float]:
        """Wilson's interval at the effective sample size (Korn and Graubard, 1998)."""
        variance = share * (1 - share)
        # A perfect score has no spread, yet few samples still leave it uncertain.
        pull = t**2 * (error**2 / variance if variance > 1e-9 else 1 / self.count)
        half = np.sqrt(pull * variance + pull**2 / 4)
        low, high = (share + pull / 2 + np.array([-half, half])) / (1 + pull) * 100
        return max(float(low), 0), min(float(high), 100)

    def p_positive(self, differences: Array) -> float:
        """The one-sided p-value for a paired difference being above 0."""
        value, error = differences[0], self.error(differences)
        if not value > 0 or np.isnan(error):
            return 1.0
        tail = float(special.stdtr(self.freedom, -value / error)) if error else 0.0
        # However alike they are, N differences share one sign by chance this often.
        return max(tail, 0.5 ** len(self.clusters))


def choose_resampling(
    series: Iterable[Array], count: int, groups: Sequence[str | None] | None, video: bool, seed: int
) -> Resampling:
    """`series` are per-sample scores in the dataset's order."""
    if groups is not None:
        clusters = np.unique(np.array(groups, str), return_inverse=True)[1]
        return Resampling(clusters, f"{clusters.max() + 1} whole groups were resampled", seed)
    lengths = [block_length(one) for one in series]
    length = np.quantile(lengths, _SERIES_QUANTILE) if lengths else 1
    length = max(length, count ** (1 / 3)) if video else length
    blocks = min(count, max(int(count / length), _FEWEST_BLOCKS))
    if blocks > count / 1.5:
        why = "too few for blocks" if length >= 1.5 else "their scores show no serial correlation"
        return Resampling(np.arange(count), f"single samples were resampled ({why})", seed)
    why = "the dataset is a sequence" if video else "their scores are serially correlated"
    description = f"{blocks} blocks of about {count / blocks:.0f} samples were resampled ({why})"
    return Resampling(np.arange(count) * blocks // count, description, seed)


def block_length(series: Array) -> float:
    """The length at which blocks capture nearly all of the mean's variance.

    Blocks of length L miss a share 2 sum(k rho_k) / (L (1 + 2 sum(rho_k))) of it (Carlstein, 1986).
    The sums run to twice the last lag whose correlation stands out, under Politis's flat-top window.
    """
    known = np.isfinite(series)
    if known.sum() < 2 or not np.ptp(series[known]):
        return 1
    count = len(series)
    centred = np.where(known, series - series[known].mean(), 0)
    padded = fft.next_fast_len(2 * count, real=True)
    covariance = fft.irfft(np.abs(fft.rfft(centred, padded)) ** 2, padded)[:count]
    rho = covariance[1:] / covariance[0]
    if not (reach := int(np.argmin(np.append(rho > 2 / np.sqrt(count), False)))):
        return 1
    lags = np.arange(1, min(2 * reach, count - 1) + 1)
    tapered = rho[: len(lags)].clip(0) * (2 - lags / reach).clip(0, 1)
    return max(1, 2 * lags @ tapered / (1 + 2 * tapered.sum()) / _VARIANCE_MISSED)


def holm(p_values: Sequence[float]) -> Array:
    """Holm's correction, which holds the chance of any false alarm whatever the dependence."""
    order = np.argsort(p_values, kind="stable")
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)]
