import csv

import numpy as np
import pytest
from scipy import stats

import washboard as wb
from washboard_plugins.monitor.accuracy import Accuracy, Failures, compare
from washboard_plugins.monitor.calibration import Estimates, Examples
from washboard_plugins.monitor.predictors.paper import Paper


def examples(signal, scores, frames=None, perturbations=None):
    count = len(scores)
    frames = np.arange(count) if frames is None else frames
    perturbations = np.zeros(count) if perturbations is None else perturbations
    return Examples({"psnr": signal}, scores, np.ones(count), frames, perturbations)


def test_the_published_measurements_give_the_published_figures(shared):
    rows = list(
        csv.DictReader((shared / "reference/published_psnr_miou.csv").read_text().splitlines())
    )

    def measured(name):
        return np.array([[r["psnr"], r["miou"]] for r in rows if r["set"] == name], float).T

    assert compare(*measured("cityscapes_val"))["pearson"] == pytest.approx(0.8464, abs=5e-5)
    psnr, miou = measured("kitti_test")
    assert compare(psnr, miou)["pearson"] == pytest.approx(0.7252, abs=5e-5)
    calibrated = examples(*measured("kitti_val")).calibrate(Paper())
    figures = compare(Paper().predict(calibrated.parameters, {"psnr": psnr}), miou)
    assert figures["mae"] == pytest.approx(7.996, abs=5e-4)
    assert figures["rmse"] == pytest.approx(10.235, abs=5e-4)
    # The paper's curve falls below 0, where a monitor's does not.
    assert compare(calibrated.estimate({"psnr": psnr}).score, miou)["mae"] < figures["mae"]


def test_a_weight_counts_as_that_many_copies():
    rng = np.random.default_rng(0)
    predicted, true, counts = rng.normal(50, 9, 40), rng.normal(45, 9, 40), rng.integers(0, 4, 40)
    x, y = predicted.repeat(counts), true.repeat(counts)
    expected = {
        "pearson": stats.pearsonr(x, y).statistic,
        "mae": np.abs(x - y).mean(),
        "rmse": np.sqrt(np.square(x - y).mean()),
        "bias": x.mean() - y.mean(),
    }
    assert compare(predicted, true, counts) == pytest.approx(expected)
    assert np.isnan(compare(np.full(40, 0.1), true)["pearson"])


def test_flagged_and_failed_frames_are_counted():
    score, true = np.array([2.0, 30, 50, 60]), np.array([1.0, 4, 48, 20])
    estimates = Estimates(score, score - 5, score + 5, [(), ("psnr",), ("psnr",), ()])
    weights = np.array([3, 1, 1, 5])
    accuracy = Accuracy.of(estimates, true, weights)
    assert (accuracy.coverage, accuracy.outside, accuracy.covered_or_outside) == (40, 20, 50)
    failures = Failures(frames=2, mean_score=9, highest_score=30, below_threshold=75)
    assert Failures.of(estimates, true, weights, threshold=25) == failures
    assert Failures.of(estimates, true + 5, weights, threshold=25) is None


def test_intervals_cover_new_frames_and_widen_where_errors_do():
    rng = np.random.default_rng(0)

    def draw(count):
        signal = rng.uniform(20, 70, count)
        return signal, signal + rng.normal(0, signal / 10)

    calibrated = examples(*draw(4000)).calibrate(Paper())
    signal, true = draw(20_000)
    found = calibrated.estimate({"psnr": signal})
    held = (found.low <= true) & (true <= found.high)
    for part in (signal < 35, signal > 55):
        assert held[part].mean() == pytest.approx(0.95, abs=0.02)


def test_intervals_allow_for_a_perturbation_that_the_others_do_not_explain():
    signal, kinds = np.tile(np.linspace(20, 60, 50), 2), np.repeat([0, 1], 50)
    data = examples(signal, signal + 20 * kinds, np.tile(np.arange(50), 2), kinds)
    found = data.calibrate(Paper()).estimate({"psnr": np.array([40.0])})
    assert (found.low, found.score, found.high) == pytest.approx((30, 50, 70))


def test_a_held_out_frame_is_never_among_those_learnt():
    class Memory(wb.Predictor):
        name = "memory"

        def fit(self, signals, scores, weights):
            return {"met": signals["psnr"]}

        def predict(self, parameters, signals):
            return 100.0 * np.isin(signals["psnr"], parameters["met"])

    frames = np.tile(np.arange(12), 3)
    data = examples(frames.astype(float), np.zeros(36), frames, np.repeat([0, 1, 2], 12))
    assert not data.held_out(Memory()).any()
    assert not data.held_out(Memory(), by_perturbation=True).any()
    assert data.calibrate(Memory()).estimate(data.signals).score.all()


def test_a_signal_beyond_the_calibration_or_not_finite_is_flagged():
    signal = np.linspace(20, 40, 30)
    found = (
        examples(signal, 2 * signal)
        .calibrate(Paper())
        .estimate({"psnr": np.array([30, 60, 10, np.nan])})
    )
    assert found.outside == [(), ("psnr",), ("psnr",), ("psnr",)]
    np.testing.assert_allclose(found.score, [60, 100, 20, np.nan])
