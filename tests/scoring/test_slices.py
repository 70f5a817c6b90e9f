import json

import numpy as np
import pytest
from pytest import approx

import washboard as wb
from detection.detection_kit import found
from scoring.scoring_kit import DARKER, run, scores_for
from washboard.scoring.slicing import parts_of
from washboard.suite.slices import read_slices

COUNT = 24


def labels_and_answers(task, rng):
    """Labels, and two sets of answers that are partly right."""
    if task == "steering":
        labels = rng.normal(0, 8, COUNT)
        return labels.tolist(), *(labels + rng.normal(0, 4, (2, COUNT)))
    if task == "classification":
        return rng.integers(3, size=COUNT).tolist(), *rng.random((2, COUNT, 3))
    if task == "segmentation":
        return list(rng.integers(3, size=(COUNT, 8, 8))), *rng.random((2, COUNT, 3, 8, 8))
    corners = rng.uniform(0, 60, (COUNT, 3, 2))
    boxes, classes = np.dstack([corners, corners + 40]), rng.integers(3, size=(COUNT, 3))
    labels = [{"boxes": boxes[index], "labels": classes[index]} for index in range(COUNT)]
    return labels, *(
        [found(seen[index], rng.random(3), classes[index]) for index in range(COUNT)]
        for seen in boxes + rng.normal(0, 4, (2, *boxes.shape))
    )


@pytest.mark.parametrize("task", ["steering", "classification", "segmentation", "detection"])
def test_a_slice_scores_as_a_run_on_its_samples_alone(task, tmp_path):
    rng = np.random.default_rng(0)
    data, camera = labels_and_answers(task, rng), rng.choice(["front", "rear"], COUNT).tolist()
    whole = run(tmp_path / "whole", task, *data, columns={"camera": camera}, slices=["camera"])
    rear = [index for index in range(COUNT) if camera[index] == "rear"]
    alone = run(tmp_path / "alone", task, *data, only=rear)
    for name, condition in alone.conditions.items():
        part = whole.conditions[name].slices["camera=rear"]
        assert (part.samples, part.scores) == (len(rear), condition.scores)
        assert part.scores != whole.conditions[name].scores
    mean = whole.scenarios["dark"].slices["camera=rear"].scores[whole.headline]
    assert mean == alone.scenarios["dark"].scores[whole.headline]


def test_a_slice_is_compared_with_a_baseline_that_never_had_its_column(tmp_path):
    labels = [-20.0, -6, -4, 0, 1, 5, 9, 30]
    old = run(tmp_path / "old", "steering", labels, labels)
    slices = [
        {"name": "curve", "column": "label", "abs": True, "min": 5},
        {"name": "wet", "column": "road", "in": ["wet", "flooded"]},
        {"name": "bright", "column": "brightness", "min": 200},
    ]
    pulled = [angle + 2 * (abs(angle) >= 5) for angle in labels]
    keys = {"columns": {"road": ["wet"] * 3 + ["dry"] * 4 + [None]}, "slices": slices}
    options = {"baseline": old, "gates": False}
    new = run(tmp_path / "new", "steering", labels, pulled, options=options, **keys)
    parts = new.conditions["clean"].slices
    assert {name: part.samples for name, part in parts.items()} == {
        "curve": 5,
        "wet": 3,
        "bright": 0,
    }
    assert [parts[name].change["mae"].value for name in ("curve", "wet")] == approx([2, 4 / 3])
    assert parts["bright"].scores["ma"].value is None
    assert any("wet lists flooded" in finding for finding in new.findings)
    assert any("bright holds no sample" in finding for finding in new.findings)


def test_a_label_slice_of_a_detector_holds_the_images_with_that_class(tmp_path):
    data = labels_and_answers("detection", np.random.default_rng(1))
    results = run(tmp_path, "detection", *data, slices=["label"])
    assert results.slices["label=b"].samples == sum(1 in label["labels"] for label in data[0])


def test_real_fog_is_sliced_by_its_weather(shared, tmp_path):
    data, stem = shared / "data/detection/dawn_fog", shared / "data/detection/darknet"
    dataset = {"type": "voc", "path": str(data), "metadata": str(data / "weather.csv"), "every": 10}
    files = {key: str(stem / f"yolo-fastest-1.1.{key}") for key in ("cfg", "weights")}
    model = {"type": "darknet", "names": str(stem / "coco.names"), **files}
    cars = {"type": "recall", "as": "cars", "class": "car"}
    keys = {"dataset": dataset, "model": model, "metrics": ["map50", cars], "slices": ["weather"]}
    wb.run({"task": "detection", **keys}, out=tmp_path)
    parts = json.loads((tmp_path / "results.json").read_text())["conditions"]["clean"]["slices"]
    counts = {name: part["samples"] for name, part in parts.items()}
    assert counts == {"weather=foggy": 6, "weather=haze": 5, "weather=mist": 4}
    assert all(0 < part["scores"]["cars"]["value"] < 100 for part in parts.values())


def samples_of(entry, column):
    parts = parts_of(read_slices([entry]), {"x": column})
    return {name: part.samples.tolist() for name, part in parts.items()}


def test_values_are_told_apart_as_they_are_written():
    column = ["1.1", "1.10", "007", "", None, float("nan"), 2.0, "2"]
    assert samples_of("x", column) == {"x=1.1": [0], "x=1.10": [1], "x=2": [6, 7], "x=007": [2]}
    listed = {"name": "n", "column": "x", "in": [2.5, True, 1]}
    assert samples_of(listed, ["2.50", "TRUE", "false", "1", "0"]) == {"n": [0, 1, 3]}


def test_a_quantity_is_cut_into_quarters_that_hold_what_their_names_say():
    parts = samples_of("x", np.arange(101.0))
    assert list(parts) == ["x<25", "x=25..50", "x=50..75", "x>=75"]
    assert [(samples[0], len(samples)) for samples in parts.values()] == [
        (0, 25), (25, 25), (50, 25), (75, 26),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("wether", "Did you mean 'weather'"),
        ({"name": "n", "column": "weather", "max": 3}, "needs numbers"),
        ({"column": "weather", "in": ["fog"]}, "give it a `name`"),
        ({"name": "n", "column": "label"}, "say which samples"),
        ({"name": "n", "column": "label", "min": 5, "max": -5}, "above its `max`"),
    ],
)
def test_a_slice_that_cannot_be_made_is_refused_before_the_run(tmp_path, entry, words):
    with pytest.raises(wb.InputError, match=words):
        run(tmp_path, "steering", [0], [0], columns={"weather": ["fog"]}, slices=[entry])
    assert not (tmp_path / "records").exists()


def test_a_weak_slice_is_named_unasked_and_not_once_its_column_is_shuffled(tmp_path):
    rng = np.random.default_rng(0)
    camera, labels = rng.choice(list("ABCD"), 160), rng.integers(3, size=160)
    wrong = rng.random(160) < np.where(camera == "B", 0.7, 0.1)
    data = labels.tolist(), scores_for(labels), scores_for((labels + wrong) % 3)
    results = run(tmp_path / "a", "classification", *data, columns={"camera": camera.tolist()})
    [weak] = results.weak_slices
    assert (weak.slice, weak.condition, weak.samples) == ("camera=B", DARKER, sum(camera == "B"))
    expected = [100 * wrong[among].mean() for among in (camera == "B", camera != "B")]
    assert [weak.loss, weak.loss_elsewhere] == approx(expected)
    shuffled = {"camera": rng.permutation(camera).tolist()}
    assert not run(tmp_path / "b", "classification", *data, columns=shuffled).weak_slices


def test_one_bad_drive_does_not_make_its_camera_a_weak_slice(tmp_path):
    drive = np.repeat(np.arange(8), 12)
    keys = {
        "columns": {"camera": ["B" if index < 2 else "A" for index in drive]},
        "groups": list(map(str, drive)),
    }
    labels = np.zeros(len(drive))
    results = run(tmp_path, "steering", labels.tolist(), labels, 50.0 * (drive == 0), **keys)
    assert not results.weak_slices
