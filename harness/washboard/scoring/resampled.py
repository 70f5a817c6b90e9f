"""A figure together with its bootstrap draws, which give its interval and its tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from washboard.arrays import Array
from washboard.results import Estimate
from washboard.scoring.resampling import DRAWS, TAIL, Resampling


@dataclass(frozen=True, eq=False)
class Resampled:
    """A score, a mean of scores, or a difference between two."""

    values: Array
    """The figure, then the figure under each resample. NaN where there is none."""
    resampling: Resampling
    """The clusters of just those samples that the figure rests on."""
    unit: str | None = None
    """The unit of a score that cannot be negative. None for a difference."""
    reason: str | None = None
    """Why there is no value."""
    rare_share: float = 0
    """The share of a score that rests on classes which the samples hardly show."""
    limit: float = np.inf
    """The largest size that a difference can have."""

    @classmethod
    def missing(cls, reason: str) -> "Resampled":
        return cls(np.full(1 + DRAWS, np.nan), Resampling(np.arange(0), "", 0), reason=reason)

    @property
    def value(self) -> float:
        return float(self.values[0])

    @property
    def samples(self) -> int:
        return len(self.resampling.clusters)

    @property
    def error(self) -> float:
        """The standard error; NaN if there is nothing to resample."""
        return self.resampling.error(self.values)

    def estimate(self, tail: float = TAIL) -> Estimate:
        if self.reason:
            return Estimate(reason=self.reason)
        estimate = self.resampling.estimate(self.values, self.unit, tail)
        if estimate.low is None or estimate.high is None:
            return estimate
        if self.unit != "%" and not self.error:  # no spread among the samples is not certainty
            reason = "every sample gives the same, so there is no interval"
            return Estimate(value=estimate.value, reason=reason)
        estimate.low = max(estimate.low * (1 - self.rare_share), -self.limit)
        estimate.high = min(estimate.high, self.limit)
        return estimate

    def p_positive(self) -> float:
        """The one-sided p-value for a difference being above 0."""
        return self.resampling.p_positive(self.values)

    def __neg__(self) -> "Resampled":
        return replace(self, values=-self.values, unit=None, rare_share=0)

    def __sub__(self, other: "Resampled") -> "Resampled":
        resampling = _fewest([self, other])
        with np.errstate(invalid="ignore"):
            values = self.values - other.values
        shares = self.unit == other.unit == "%" and all(
            0 <= side.value <= 100 for side in (self, other)
        )
        limit = 100 if shares else np.inf
        return Resampled(values, resampling, reason=self.reason or other.reason, limit=limit)


def mean_of(figures: Sequence[Resampled]) -> Resampled:
    """The mean is judged as the figure that rests on the fewest samples would be."""
    if len(figures) == 1:
        return figures[0]
    with np.errstate(invalid="ignore"):
        values = np.mean([figure.values for figure in figures], axis=0)
    rare_share = max(figure.rare_share for figure in figures)
    return replace(figures[0], values=values, resampling=_fewest(figures), rare_share=rare_share)


def _fewest(figures: Sequence[Resampled]) -> Resampling:
    """The clusters of the figure with the fewest samples, and the widest allowance for drift."""
    fewest = min(figures, key=lambda figure: figure.samples).resampling
    widening = max(figure.resampling.widening for figure in figures)
    return fewest if widening == fewest.widening else replace(fewest, widening=widening)
