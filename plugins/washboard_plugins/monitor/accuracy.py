"""How close predicted scores come to the true ones."""

from typing import Self

import numpy as np
from pydantic import BaseModel, Field

import washboard as wb
from washboard_plugins.monitor.calibration import Estimates


def agreement(
    predicted: wb.Array, true: wb.Array, weights: wb.Array | None = None
) -> dict[str, float]:
    """Pearson's correlation, the errors, and the bias, which is above 0 where it overstates."""

    def mean(values: wb.Array) -> float:
        return float(np.average(values, weights=weights))

    error, x, y = predicted - true, predicted - mean(predicted), true - mean(true)
    varies = np.ptp(predicted) > 0 and np.ptp(true) > 0 and mean(x * x) * mean(y * y) > 0
    return {
        "pearson": mean(x * y) / (mean(x * x) * mean(y * y)) ** 0.5 if varies else np.nan,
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

    @classmethod
    def of(cls, estimates: Estimates, true: wb.Array, **more: object) -> Self:
        score, low, high = np.nan_to_num([estimates.score, estimates.low, estimates.high])
        figures = {k: v if np.isfinite(v) else None for k, v in agreement(score, true).items()}
        return cls.model_validate(
            {
                "frames": len(true),
                "unpredicted": int(np.isnan(estimates.score).sum()),
                **figures,
                "true_mean": true.mean(),
                "guessing_mae": np.abs(true - true.mean()).mean(),
                "coverage": 100 * np.mean((low <= true) & (true <= high)),
                "interval_width": np.mean(high - low),
                "outside": 100 * np.mean([bool(names) for names in estimates.outside]),
                **more,
            }
        )
