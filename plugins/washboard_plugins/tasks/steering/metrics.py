"""Scores of steering angles, in degrees."""

import numpy as np

import washboard as wb


def _errors(records: wb.Records) -> wb.Array:
    """A prediction that is not finite is infinitely wrong."""
    errors = np.abs(records["prediction"] - records["label"])
    return np.where(np.isnan(errors), np.inf, errors)


class MeanAccuracy(wb.Metric):
    """The share of errors strictly below a threshold, averaged over the task's thresholds."""

    name = "ma"
    title = "MA"
    tasks = ("steering",)

    def per_sample(self, records: wb.Records) -> wb.Array:
        thresholds = np.sort(records.task.thresholds)
        exceeded = np.searchsorted(thresholds, _errors(records), side="right")
        return 100 * (len(thresholds) - exceeded) / len(thresholds)


class MeanAbsoluteError(wb.Metric):
    """The mean absolute error, in degrees."""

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
    """The root of the mean squared error, in degrees."""

    name = "rmse"
    title = "RMSE"

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        return np.sqrt(weights @ _finite_errors(records) ** 2 / weights.sum(axis=1))


def _finite_errors(records: wb.Records) -> wb.Array:
    errors = _errors(records)
    if unbounded := int(np.isinf(errors).sum()):
        raise wb.Undefined(f"{unbounded} predictions are not finite")
    return errors
