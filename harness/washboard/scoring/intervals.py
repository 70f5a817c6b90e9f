"""The ends of an interval, from a figure's standard error and its bootstrap draws."""

import numpy as np
from scipy import special

from washboard.arrays import Array

# Resamples show only a part of a figure's bias: a third to a half, for mAP on real images.
_BIAS_FACTOR = 3
_FEW_EVENTS = 2.5  # below it, Poisson's bound is used (Brown, Cai and DasGupta, 2001)
_NOISE = 3  # how many standard errors a feature of the draws must exceed to be believed


def of_share(percent: float, error: float, t: float, count: float) -> tuple[float, float]:
    """Wilson's interval at the effective sample size (Korn and Graubard, 1998)."""
    share = float(np.clip(percent / 100, 0, 1))
    variance = share * (1 - share)
    # Equal scores have no spread, yet few samples still leave them uncertain.
    pull = t**2 * ((error / 100) ** 2 / variance if error and variance > 1e-9 else 1 / count)
    half = np.sqrt(pull * variance + pull**2 / 4)
    low, high = (share + pull / 2 + np.array([-half, half])) / (1 + pull)
    # One or two errors do not show that errors are as common as Wilson's near end has it.
    rarer, samples = min(share, 1 - share), t**2 / pull
    if 0 < rarer * samples < _FEW_EVENTS:
        least = special.gammaincinv(rarer * samples, special.ndtr(-t)) / samples
        low, high = (min(low, least), high) if share < 0.5 else (low, max(high, 1 - least))
    return 100 * float(low), 100 * float(high)


def of_error(value: float, error: float, t: float) -> tuple[float, float]:
    """Errors are skewed, so the interval is made on their logarithm."""
    factor = float(np.exp(min(t * error / value, 100)))
    return value / factor, value * factor


def of_difference(value: float, error: float, t: float, draws: Array) -> tuple[float, float]:
    """Student's interval, which reaches further on the side where rare, large changes lie.

    The variance is taken to grow with the figure as that of a count of such changes would.
    """
    centred = draws - draws.mean()
    squares = centred**2
    skew = float(squares @ centred / len(draws) / squares.mean() ** 1.5) if error else 0
    pull = t**2 * error * abs(skew) / 2 if abs(skew) > _NOISE * np.sqrt(6 / len(draws)) else 0
    near, far = t * error, pull + float(np.hypot(t * error, pull))
    return (value - near, value + far) if skew > 0 else (value - far, value + near)


def bias(value: float, draws: Array) -> float:
    """How far a figure may lie above that of many more samples, if the resamples lie above it."""
    shift = float(draws.mean()) - value
    return _BIAS_FACTOR * shift if abs(shift) > _NOISE * draws.std() / np.sqrt(len(draws)) else 0
