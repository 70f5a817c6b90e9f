"""The real frames and model, against scores from independent tools."""

import csv
import json
from collections import defaultdict

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

import washboard as wb
from washboard.registry import Registry
from washboard.suite.suite import load_suite


@pytest.mark.parametrize("name", ["steering.yaml", "steering_onnx.yaml"])
def test_all_117_scores_are_as_expected(shared, tmp_path, name):
    results = wb.run(shared / "suites" / name, out=tmp_path / "run")
    bounds = json.loads((shared / "reference/expected.json").read_text())["suites"][name]["bounds"]
    assert results.conditions.keys() == bounds.keys() and results.samples == 200
    for condition in results.conditions:
        low, high = bounds[condition]["ma"]
        assert low <= results.score(condition) <= high, condition
    assert results.floor.scores["ma"] == pytest.approx(72, abs=3) and not results.findings
    assert wb.baseline(results, tmp_path / "baseline.parquet").stat().st_size < 1_000_000
    assert (results.folder / "report.html").stat().st_size < 10_000_000


def test_a_copy_damaged_under_one_condition_fails_and_names_it(shared, tmp_path):
    suite = shared / "suites/steering.yaml"
    options = {"set": ["scenarios={single: [green_darker, blur/1, red_darker/5]}"]}
    good = load_suite(suite).model.model.load("steering", "cpu").function

    class Damaged(torch.nn.Module):
        def forward(self, batch):
            return good(batch) + 20 * (batch[:, 1].amax((1, 2)) == 0)[:, None]

    base = wb.run(suite, out=tmp_path / "base", **options)
    same = wb.run(suite, model=good, baseline=base, out=tmp_path / "same", **options)
    assert same.verdict == "passed"
    results = wb.run(suite, model=Damaged(), baseline=base, out=tmp_path / "damaged", **options)
    failed = {gate.target for gate in results.gates if gate.status == "failed"}
    assert failed == {"green_darker/5", "single"}


def test_the_papers_scores_give_its_nine_figures(shared):
    rows = defaultdict(list)
    with (shared / "reference/published_steering_scores.csv").open() as file:
        for row in csv.DictReader(file):
            rows[row["scenario"]].append(row)
    summaries = [Registry().get(wb.Summary, name)() for name in ("mmai", "amai", "mce")]
    figures = []
    for members in rows.values():
        factors = tuple(row["factor"] for row in members)
        robust, plain = (
            wb.Scores(np.array([[float(row[key]) for row in members]]), np.array([88.36]), factors)
            for key in ("robust_ma", "baseline_ma")
        )
        figures += [summary.summarise(robust, plain)[0] for summary in summaries]
    expected = [49.9, 23.876, 37.465, 33.3, 22.133, 54.385, 33.1, 13.769, 61.816]
    assert figures == pytest.approx(expected, abs=5e-4)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("model.unit=radians", "slope"),
        ("model.flip_sign=true", "slope"),
        ("model.scale=0.0001", "straight"),
    ],
)
def test_a_wrong_set_up_is_flagged(shared, tmp_path, change, words):
    results = wb.run(
        shared / "suites/steering_onnx.yaml", set=["scenarios={}", change], out=tmp_path
    )
    assert any(words in finding and "`unit`" in finding for finding in results.findings)


@pytest.mark.parametrize(
    ("section", "count", "third", "degrees"),
    [
        ({"type": "sullychen", "path": "sullychen/driving_dataset"}, 9, "100.jpg", 3.43),
        (
            {"type": "udacity_sim", "path": "udacity_sim/driving_log.csv"},
            100,
            "center_2018_07_16_17_11_46_582.jpg",
            -0.45 * 25,
        ),
        (
            {"type": "donkey", "path": "donkeycar/tub", "unit": 16},
            100,
            "2_cam_image_array_.jpg",
            0.2986 * 16,
        ),
        (
            {"type": "csv", "path": "udacity_ch2/test.csv", "unit": "radians"},
            200,
            "1479425442982805056.jpg",
            -1.9,
        ),
    ],
)
def test_every_real_format_loads_and_runs(shared, tmp_path, section, count, third, degrees):
    section = section | {"path": shared / "data/steering" / section["path"]}
    if section["type"] == "csv":
        section["images"] = section["path"].parent / "center"
    suite = shared / "suites/steering_onnx.yaml"
    results = wb.run(suite, dataset=section, set=["scenarios={a: [fog/1]}"], out=tmp_path)
    labels = {
        row["sample"]: row["label"] for row in pq.read_table(tmp_path / "records").to_pylist()
    }
    assert results.samples == len(labels) == count
    assert labels[third] == pytest.approx(degrees, abs=1e-3)
