"""How much worse than it looks a figure may be."""

import math

import numpy as np
from scipy import special

from washboard.scoring.resampled import Resampled
from washboard.scoring.resampling import TAIL

_POWER = 0.8
_MOST_SAMPLES = 1e9


def allowance(error: float, critical: float, samples: float, room: float) -> float:
    """How far the truth may lie beyond an estimate, which could be worse by `room` at most.

    A few samples can all miss a rare, total failure, and then show no spread. So the variance is
    taken as it would be if such failures made up the whole allowance. Without spread, this is the
    end of Wilson's interval.
    """
    pull = critical**2 / samples
    # The larger root of x^2 = critical^2 (error^2 + x (room - x) / samples).
    half = pull * room / 2
    root = (half + math.sqrt(half**2 + (1 + pull) * (critical * error) ** 2)) / (1 + pull)
    return max(root, critical * error)


def largest_drop(drop: Resampled, unit: str, growth: float = 1) -> float:
    """The largest true drop that the samples leave possible; NaN if they do not bound it.

    With `growth`, it is what that many times as many samples like these would leave possible.
    """
    room = 100 - drop.value if unit == "%" else 0
    freedom = drop.resampling.freedom * growth
    critical = float(special.stdtrit(freedom, 1 - TAIL))
    error = drop.error / math.sqrt(growth)
    return drop.value + allowance(error, critical, drop.samples * growth, room)


def samples_to_rule_out(drop: Resampled, margin: float) -> int | None:
    """About how many samples like these would rule out a drop of `margin` points."""
    for growth in np.geomspace(1.1, _MOST_SAMPLES / drop.samples, 200):
        if largest_drop(drop, "%", growth) < margin:
            return _rounded(drop.samples * growth)
    return None


def samples_to_show(drop: Resampled, level: float) -> int:
    """About how many samples like these would show a drop of this size four times in five."""
    growth = ((special.ndtri(1 - level) + special.ndtri(_POWER)) * drop.error / drop.value) ** 2
    needed = drop.samples * max(growth if math.isfinite(growth) else 0, 1.5)
    return _rounded(max(needed, -math.log2(level)))


def _rounded(count: float) -> int:
    """Up to two significant digits."""
    step = 10 ** max(int(math.log10(count)) - 1, 0)
    return int(math.ceil(count / step) * step)
