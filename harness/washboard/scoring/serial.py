"""How alike neighbouring samples are, judged from their scores in the dataset's order."""

import numpy as np
from scipy import fft

from washboard.arrays import Array

_VARIANCE_MISSED = 0.05  # the share of the variance that a block's edges may cut off
_ALIKE = 0.2  # the least correlation between neighbouring frames of a video
_STRETCHES = 32
_FEWEST_CHANGES, _FEWEST_IN_LONG_RUNS = 12, 24
_CAUTION = 2.4  # standard errors, times the squared correlation


def block_length(series: Array, classes: Array | None = None) -> float:
    """The length at which blocks capture nearly all of the mean's variance.

    Blocks of length L miss a share 2 sum(k rho_k) / (L (1 + 2 sum(rho_k))) of it (Carlstein, 1986).
    The sums run to twice the last lag whose correlation stands out, under Politis's flat-top window.
    """
    series, count = within_classes(series, classes), len(series)
    known = np.isfinite(series)
    if known.sum() < 2 or np.ptp(series[known]) < 1e-9:
        return 1
    centred = np.where(known, series - series[known].mean(), 0)
    padded = fft.next_fast_len(2 * count, real=True)
    covariance = fft.irfft(np.abs(fft.rfft(centred, padded)) ** 2, padded)[:count]
    rho = covariance[1:] / covariance[0]
    # A block of one class would widen every interval, so sorted classes need stronger evidence.
    chance = (2 if classes is None else 4) / np.sqrt(count)
    reach = int(np.argmin(np.append(rho > chance, False)))
    if not reach:
        return 1
    lags = np.arange(1, min(2 * reach, count - 1) + 1)
    tapered = rho[: len(lags)].clip(0) * (2 - lags / reach).clip(0, 1)
    return max(1, 2 * lags @ tapered / (1 + 2 * tapered.sum()) / _VARIANCE_MISSED)


def within_classes(series: Array, classes: Array | None) -> Array:
    """Each score less its class's mean. Neighbours in a class's folder share no more than that."""
    if classes is None:
        return series
    known = np.isfinite(series)
    totals, sizes = (np.bincount(classes, part) for part in (np.where(known, series, 0), known))
    return series - (totals / sizes.clip(1))[classes]


def drifts(series: Array, block: float) -> bool:
    """Whether neighbours are as alike as frames are, and stay so for longer than a block.

    A set of photographs that is merely joined from several sources fails the first test.
    """
    centred = series - series.mean()
    is_alike = centred[1:] @ centred[:-1] > _ALIKE * (centred @ centred)
    return bool(is_alike and block_length(series) > block)


def drifting_error(series: Array) -> float:
    """The standard error of the mean of scores that stay alike for longer than any block.

    It fits a first-order autoregression to the means of short stretches. A short series hides much
    of its own correlation, so the fit is corrected for its bias (Kendall, 1954) and then raised
    for its uncertainty, which matters most where it is high. At most, the correlation lasts twice
    as long as the series.
    """
    count = min(len(series), _STRETCHES)
    stretch = np.arange(len(series)) * count // len(series)
    means = np.bincount(stretch, series) / np.bincount(stretch)
    centred = means - means.mean()
    spread = centred @ centred
    if not spread:
        return 0
    rho = centred[1:] @ centred[:-1] / spread
    rho += (1 + 3 * rho) / count
    rho = np.clip(
        rho + _CAUTION * rho**2 * np.sqrt(max(1 - rho**2, 0) / count), 0, np.exp(-0.5 / count)
    )
    lags = np.arange(1, count)
    # This share of the variance moves the mean, and only the rest shows as spread around it.
    share = (1 + 2 * (1 - lags / count) @ rho**lags) / count
    return float(np.sqrt(spread / count * share / (1 - share)))


def too_few_episodes(series: Array, *, video: bool) -> bool:
    """Whether the score changes so seldom from frame to frame that its spread says nothing.

    Unless the samples are known to be a `video`, it must also stay alike for longer than chance.
    """
    series = series.round(9)
    changes = np.count_nonzero(np.diff(series))
    if video and changes < min(_FEWEST_CHANGES, len(series) / 4):
        return True
    shares = np.unique(series, return_counts=True)[1] / len(series)
    if_shuffled = len(series) * (1 - shares @ shares)
    return bool(0 < changes < _FEWEST_IN_LONG_RUNS and changes <= 0.6 * if_shuffled)
