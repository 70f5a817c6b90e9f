from typing import Any

import numpy as np
import pytest
from pytest import approx

import washboard as wb
from detection.detection_kit import found
from scoring.scoring_kit import DARKER, run, scores_for


class OnCurves(wb.Metric):
    """How close the steering is on curves.

    Straights do not count.
    """

    name = "on_curves"

    def per_sample(self, records):
        closeness = 100 - np.abs(records["prediction"] - records["label"])
        return np.where(np.abs(records["label"]) > 5, closeness, np.nan)


def test_a_sample_that_a_metric_skips_is_counted_but_a_broken_answer_is_wrong(tmp_path):
    keys = {"metrics": ["on_curves"], "options": {"plugins": [OnCurves]}}
    results = run(tmp_path, "steering", [0, 1, 10, 20], [0, 0, 0, 0], [0, 0, 0, np.nan], **keys)
    clean, darker = results.conditions.values()
    assert (clean.scores["on_curves"].value, clean.left_out) == (85, {"on_curves": 2})
    assert (darker.scores["on_curves"].value, darker.left_out) == (45, {"on_curves": 2})
    assert results.metrics["on_curves"].description == "How close the steering is on curves."


class Sided(wb.Metric):
    """Whether the car turns the right way, where a right answer scores `worth`."""

    name = "sided"
    worth: Any = 100

    def per_sample(self, records):
        return self.worth * ~(records["prediction"] * records["label"] < 0)


def sided(folder, worth, answers, **options):
    keys = {"metrics": [{"type": "sided", "worth": worth}]}
    options["plugins"] = [Sided]
    return run(folder, "steering", [1, 2, 3, 4], answers, options=options, **keys)


def test_a_broken_answer_is_wrong_even_where_a_comparison_takes_it_for_right(tmp_path):
    assert sided(tmp_path, 100, [1, -1, np.nan, 1]).score() == 50


def test_shares_from_0_to_1_are_not_gated_as_percentages(tmp_path):
    with pytest.raises(wb.InputError, match="gives True and False"):
        sided(tmp_path / "bool", True, [1])
    old = sided(tmp_path / "old", 1, [1])
    with pytest.raises(wb.InputError, match="no sample scores above 1"):
        sided(tmp_path / "new", 1, [-1], baseline=old)


def test_bias_is_signed_and_a_pull_to_either_side_is_a_drop(tmp_path):
    labels, noise = np.linspace(-9, 9, 40), np.random.default_rng(0).normal(size=40)
    metrics = ["ma", {"type": "bias", "as": "pull"}]
    old = run(tmp_path / "old", "steering", labels.tolist(), labels + noise, metrics=metrics)
    keys = {"gates": [{"metric": "pull", "max_drop": 1}], "options": {"baseline": old}}
    new = run(
        tmp_path / "new", "steering", labels.tolist(), labels + noise - 6, metrics=metrics, **keys
    )
    pull = new.conditions["clean"].scores["pull"]
    assert pull.value == approx(noise.mean() - 6) and pull.low < pull.value < pull.high < 0
    assert {gate.status for gate in new.gates if gate.metric == "pull"} == {"failed"}
    with pytest.raises(wb.InputError, match="cannot be the headline"):
        run(tmp_path / "first", "steering", [0], [0], metrics=["bias"])
    with pytest.raises(wb.InputError, match="a summary's name"):
        run(tmp_path / "clash", "steering", [0], [0], metrics=["ma", {"type": "mae", "as": "mpc"}])


def test_a_class_of_one_does_not_outrank_a_common_one_that_surely_suffers(tmp_path):
    labels = np.random.default_rng(0).permutation([0] * 60 + [1] * 39 + [2])
    wrong = (labels == 2) | ((labels == 0) & (np.cumsum(labels == 0) % 2 == 0))
    data = labels.tolist(), scores_for(labels), scores_for((labels + wrong) % 3)
    results = run(tmp_path, "classification", *data)
    assert list(results.classes) == ["a", "b", "c"]
    common, _, single = results.conditions[DARKER].classes.values()
    assert (common.count, common.scores["top1"].value, common.loss.value) == (60, 50, 50)
    ends = common.scores["top1"].low, common.scores["top1"].high
    assert ends == approx((37.7, 62.3), abs=1.5)  # Wilson's, for 30 of 60
    assert (single.count, single.loss.value, single.loss.low) == (1, 100, None)


def test_a_class_is_paired_with_the_baseline_and_counted_in_objects(tmp_path):
    boxes = [[0, 0, 30, 30], [40, 0, 70, 30], [0, 50, 30, 80]]
    labels = [{"boxes": boxes, "labels": [0, 0, 1]}] * 6
    old = run(tmp_path / "old", "detection", labels, [found(boxes, [0.9] * 3, [0, 0, 1])] * 6)
    blind, options = [found(boxes[2:], [0.9], [1])] * 6, {"baseline": old, "gates": False}
    new = run(tmp_path / "new", "detection", labels, blind, options=options)
    lost, kept = new.conditions["clean"].classes.values()
    assert (lost.count, lost.samples, lost.baseline["map"].value) == (12, 6, 100)
    assert (lost.change["map"].value, kept.change["map"].value) == (-100, 0)


def test_recall_of_a_class_that_the_data_lacks_is_refused(tmp_path):
    labels, metric = [{"boxes": [], "labels": []}], {"type": "recall", "class": "persons"}
    with pytest.raises(wb.InputError, match="Did you mean 'person'"):
        run(tmp_path, "detection", labels, [found()], classes=["person"], metrics=[metric])
