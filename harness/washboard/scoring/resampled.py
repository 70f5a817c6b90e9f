"""A figure together with its bootstrap draws, which give its interval and its tests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from washboard.arrays import Array
from washboard.results import Estimate
from washboard.scoring.resampling import DRAWS, Resampling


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

    def estimate(self) -> Estimate:
        if self.reason:
            return Estimate(reason=self.reason)
        return self.resampling.estimate(self.values, self.unit)

    def p_positive(self) -> float:
        """The one-sided p-value for a difference being above 0."""
        return self.resampling.p_positive(self.values)

    def __neg__(self) -> "Resampled":
        return replace(self, values=-self.values, unit=None)

    def __sub__(self, other: "Resampled") -> "Resampled":
        resampling = _fewest([self, other])
        with np.errstate(invalid="ignore"):
            values = self.values - other.values
        return Resampled(values, resampling, reason=self.reason or other.reason)


def mean_of(figures: Sequence[Resampled]) -> Resampled:
    """The mean is judged as the figure that rests on the fewest samples would be."""
    if len(figures) == 1:
        return figures[0]
    with np.errstate(invalid="ignore"):
        values = np.mean([figure.values for figure in figures], axis=0)
    reason = next((figure.reason for figure in figures if figure.reason), None)
    return Resampled(values, _fewest(figures), figures[0].unit, reason)


def _fewest(figures: Sequence[Resampled]) -> Resampling:
    return min(figures, key=lambda figure: figure.samples).resampling
