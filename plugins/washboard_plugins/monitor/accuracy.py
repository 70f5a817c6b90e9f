"""How close predicted scores come to the true ones."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field

import washboard as wb
from washboard_plugins.monitor.calibration import Estimates

FAILED = 5
"""The model has failed on a frame whose true score is under this."""


def compare(
    predicted: wb.Array, true: wb.Array, weights: wb.Array | None = None
) -> dict[str, float]:
    """Return Pearson's correlation, the errors and the bias, which is positive if it overstates."""

    def mean(values: wb.Array) -> float:
        return float(np.average(values, weights=weights))

    error, x, y = predicted - true, predicted - mean(predicted), true - mean(true)
    variances = mean(x * x) * mean(y * y)
    # Rounding can leave a constant column with a variance, so its range is checked too.
    both_vary = np.ptp(predicted) > 0 and np.ptp(true) > 0 and variances > 0
    return {
        "pearson": mean(x * y) / variances**0.5 if both_vary else np.nan,
        "mae": mean(np.abs(error)),
        "rmse": mean(error**2) ** 0.5,
        "bias": mean(error),
    }


class Accuracy(BaseModel):
    """A predictor's figures on some frames. Errors are in points, and shares in percent."""

    frames: int
    unpredicted: int = Field(0, description="Frames with no finite signals, which count as 0.")
    pearson: float | None
    mae: float
    rmse: float
    bias: float = Field(description="The mean of predicted minus true.")
    true_mean: float
    guessing_mae: float = Field(description="The error of always guessing these frames' true mean.")
    coverage: float = Field(description="The share of true scores that lie in their interval.")
    interval_width: float
    outside: float = Field(description="The share of frames flagged as outside the calibration.")
    covered_or_outside: float = Field(description="The share that is covered, or else flagged.")

    @classmethod
    def of(cls, estimates: Estimates, true: wb.Array, weights: wb.Array, **more: object) -> Self:
        """Measure the estimates. `more` holds the fields that a subclass adds."""

        def mean(values: wb.Array) -> float:
            return float(np.average(values, weights=weights))

        score, low, high = np.nan_to_num([estimates.score, estimates.low, estimates.high])
        covered = (low <= true) & (true <= high)
        outside = np.array([bool(signals) for signals in estimates.outside])
        figures = compare(score, true, weights)
        return cls.model_validate(
            {
                "frames": len(true),
                "unpredicted": int(np.isnan(estimates.score).sum()),
                **{key: value if np.isfinite(value) else None for key, value in figures.items()},
                "true_mean": mean(true),
                "guessing_mae": mean(np.abs(true - mean(true))),
                "coverage": 100 * mean(covered),
                "interval_width": mean(high - low),
                "outside": 100 * mean(outside),
                "covered_or_outside": 100 * mean(covered | outside),
                **more,
            }
        )


class Failures(BaseModel):
    """What a predictor says of the frames on which the model has failed."""

    frames: int
    mean_score: float
    highest_score: float
    below_threshold: float = Field(description="The share under the default threshold, in percent.")

    @classmethod
    def of(
        cls, estimates: Estimates, true: wb.Array, weights: wb.Array, threshold: float
    ) -> Self | None:
        """Return None if the model failed on no frame."""
        failed = true < FAILED
        if not failed.any():
            return None
        scores, weights = np.nan_to_num(estimates.score[failed]), weights[failed]
        return cls(
            frames=len(scores),
            mean_score=np.average(scores, weights=weights),
            highest_score=scores.max(),
            below_threshold=100 * np.average(scores < threshold, weights=weights),
        )
