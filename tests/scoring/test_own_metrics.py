"""A plugin's metric as a newcomer writes it."""

import numpy as np
import pytest

import support
import washboard as wb


class Error(wb.Metric):
    name = "error"
    unit = "degrees"

    def per_sample(self, records):
        return np.abs(records["prediction"] - records["label"])


class Close(wb.Metric):
    name = "close"

    def per_sample(self, records):
        return 100.0 * (Error().per_sample(records) < 2)


class WorstError(wb.Metric):
    name = "worst_error"
    unit = "degrees"
    higher_is_better = False

    def score(self, records, weights):
        return np.where(weights > 0, Error().per_sample(records), 0).max(axis=1)


def run(metric, out, **keys):
    suite = support.suite(metrics=[metric.name], scenarios={"dark": ["value_darker"]}, **keys)
    objects = {"model": support.predict, "dataset": support.frames(12), "plugins": [metric]}
    return wb.run(suite, out=out, **objects)


def test_an_error_that_leaves_out_its_direction_is_refused(tmp_path):
    with pytest.raises(wb.InputError, match="`higher_is_better = False`"):
        run(Error, tmp_path / "error")
    assert run(Close, tmp_path / "close").score() == 100


def test_a_metric_that_is_no_mean_needs_only_its_score(tmp_path):
    results = run(WorstError, tmp_path)
    labels = np.array([label for _, label in support.frames(12)])
    errors = np.abs(list(support.predictions(results)["value_darker/5"].values()) - labels)
    assert results.score("value_darker/5") == pytest.approx(errors.max())
    own_scores = wb.FinishedRun.open(results, [WorstError]).scorer.per_sample["value_darker/5"]
    assert own_scores == pytest.approx(errors)


def test_a_minimum_alone_on_an_error_is_refused(tmp_path):
    with pytest.raises(wb.InputError, match="Write `max`"):
        run(WorstError, tmp_path, gates=[{"min": 5}])
