"""What only a large run meets, with the limits lowered: packed baselines, a shelf on disk, threads."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import washboard as wb
from detection.detection_kit import MAP, MAP50, records_of
from detection.test_average_precision import TASK, generate
from scoring.scoring_kit import run
from washboard import parts, shelf, store
from washboard.scoring import baseline_file
from washboard.store import StoredRun
from washboard_plugins.tasks.detection.operating_point import Precision, Recall

METRICS = [
    MAP,
    MAP50,
    type(MAP)(size="small"),
    Recall(confidence=0.5, iou=0.75),
    Precision(size="medium"),
]


class MeanScore(wb.Metric):
    """A metric that reads the scores themselves."""

    name = "mean_score"

    def per_sample(self, records):
        scores = records.ragged("scores")
        return np.bincount(scores.owners, scores.values, len(records))


def answers(metric, records, weights):
    try:
        whole = metric.score(records, weights)
    except wb.Undefined as reason:
        return str(reason)
    return whole, metric.per_sample(records), metric.class_scores(records, weights)


@settings(derandomize=True, deadline=None, max_examples=30, database=None)
@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([0, 4, 30]), st.booleans())
def test_packed_records_score_the_same_on_any_choice_of_samples(seed, images, most, with_ties):
    rng, (outputs, labels) = np.random.default_rng(seed), generate(seed, images, most)
    for output in () if with_ties else outputs:
        output["scores"] = rng.normal(0.3, 0.3, len(output["scores"]))
    records = records_of(TASK, outputs, labels)
    unpacked = TASK.unpack(TASK.pack(records, METRICS))
    chosen = rng.permutation(images)[: rng.integers(1, images + 1)]
    weights = rng.poisson(1.5, (4, len(chosen)))
    for metric in METRICS:
        expected, actual = (
            answers(metric, side.take(chosen), weights) for side in (records, unpacked)
        )
        np.testing.assert_equal(actual, expected)


def detect(folder, seed, **keys):
    outputs, labels = generate(0, 30, 60)
    rng = np.random.default_rng(seed)
    clean, darker = (
        [output | {"scores": rng.random(len(output["scores"]))} for output in outputs]
        for _ in range(2)
    )
    keys = {"metrics": ["map", "recall", "consistency"], "slices": ["label"]} | keys
    return run(folder, "detection", labels, clean, darker, **keys)


def judged(results):
    return results.conditions, results.scenarios, results.gates


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return detect(tmp_path_factory.mktemp("old"), 1)


def test_a_packed_baseline_gives_the_same_verdicts_or_is_refused(old, tmp_path, monkeypatch):
    whole = wb.baseline(old, tmp_path / "whole.parquet")
    monkeypatch.setattr(baseline_file, "LARGEST_FILE", whole.stat().st_size - 1)
    packed = wb.baseline(old, tmp_path / "packed.parquet")
    assert [StoredRun.open(file).packed for file in (whole, packed)] == [False, True]
    assert packed.stat().st_size < whole.stat().st_size

    new = detect(tmp_path / "new", 2, only=range(27, 2, -1), options={"baseline": packed})
    assert judged(new) == judged(wb.report(new.folder)) == judged(wb.check(new, baseline=whole))
    stricter = ["map", {"type": "recall", "as": "sure", "confidence": 0.9}]
    with pytest.raises(wb.InputError, match="only what its own metrics need, not sure"):
        detect(tmp_path / "stricter", 2, metrics=stricter, options={"baseline": packed})


def test_a_baseline_is_left_whole_for_a_metric_that_may_read_anything(tmp_path, monkeypatch):
    monkeypatch.setattr(baseline_file, "LARGEST_FILE", 0)
    keys = {"metrics": ["map", "mean_score"], "slices": [], "options": {"plugins": [MeanScore]}}
    results = detect(tmp_path / "run", 1, only=range(5), **keys)
    for name, plugins in {"known": [MeanScore], "unknown": []}.items():
        file = wb.baseline(results, tmp_path / f"{name}.parquet", plugins=plugins)
        assert not StoredRun.open(file).packed


def test_a_run_that_is_too_large_for_memory_scores_the_same(old, tmp_path, monkeypatch):
    new = detect(tmp_path / "new", 2, options={"baseline": old})
    monkeypatch.setattr(parts, "_BATCH_BYTES", 1000)
    monkeypatch.setattr(shelf, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(store, "_BYTES_IN_MEMORY", 1000)
    monkeypatch.setattr(store, "_ROWS_AT_ONCE", 7)
    assert StoredRun.open(new.folder).is_large
    assert judged(wb.check(new, baseline=wb.baseline(old, tmp_path / "old.parquet"))) == judged(new)
