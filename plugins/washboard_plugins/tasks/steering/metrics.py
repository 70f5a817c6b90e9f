"""Scores of steering angles, in degrees."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import washboard as wb

_ENOUGH_ANGLES = 20  # fewer different ones say little about their unit


def _errors(records: wb.Records) -> wb.Array:
    """A prediction that is not finite is infinitely wrong."""
    errors = np.abs(records["prediction"] - records["label"])
    return np.where(np.isnan(errors), np.inf, errors)


class MeanAccuracy(wb.Metric):
    """Mean accuracy: the share of frames whose error is below a threshold, averaged over the
    task's thresholds.
    """

    name = "ma"
    title = "MA"
    tasks = ("steering",)

    def check_labels(self, task: Any, labels: Sequence[float]) -> None:
        """Radians or shares of full lock, read as degrees, would give any model an MA near 100."""
        if "thresholds" in task.model_fields_set or len(set(labels)) < _ENOUGH_ANGLES:
            return
        largest, threshold = max(map(abs, labels)), min(task.thresholds)
        if largest < threshold:
            raise wb.InputError(
                f"no label is over {largest:.3g} degrees and MA's first threshold is {threshold:g}, "
                "so a model that never steers would score 100. Correct the dataset's `unit` or, if "
                "the angles are that small, give the task smaller `thresholds`."
            )

    def describe(self, task: Any) -> str:
        thresholds = ", ".join(f"{threshold:g}" for threshold in sorted(task.thresholds))
        return f"{super().describe(task)} They are {thresholds} degrees."

    def per_sample(self, records: wb.Records) -> wb.Array:
        thresholds = np.sort(records.task.thresholds)
        exceeded = np.searchsorted(thresholds, _errors(records), side="right")
        return 100 * (len(thresholds) - exceeded) / len(thresholds)


class MeanAbsoluteError(wb.Metric):
    """Mean absolute error: how far the steering is off on average, in degrees."""

    name = "mae"
    title = "MAE"
    tasks = ("steering",)
    higher_is_better = False
    unit = "degrees"

    def per_sample(self, records: wb.Records) -> wb.Array:
        return _errors(records)

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        return weights @ _finite_errors(records) / weights.sum(axis=1)


class RootMeanSquaredError(MeanAbsoluteError):
    """Root mean squared error, in degrees. It weighs large errors more than MAE does."""

    name = "rmse"
    title = "RMSE"

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        return np.sqrt(weights @ _finite_errors(records) ** 2 / weights.sum(axis=1))


class Bias(MeanAbsoluteError):
    """The mean of the prediction minus the label, in degrees. Away from 0, the model pulls to one
    side: above 0, to the side that the dataset counts as positive.
    """

    name = "bias"
    title = "bias"
    signed = True

    def per_sample(self, records: wb.Records) -> wb.Array:
        return records["prediction"] - records["label"]

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        signed_errors = np.copysign(_finite_errors(records), self.per_sample(records))
        return weights @ signed_errors / weights.sum(axis=1)


def _finite_errors(records: wb.Records) -> wb.Array:
    errors = _errors(records)
    unbounded = int(np.isinf(errors).sum())
    if unbounded:
        raise wb.Undefined(f"{unbounded} predictions are not finite")
    return errors
