import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import assume, given, settings, strategies as st

import washboard as wb
from detection.detection_kit import (
    MAP,
    MAP50,
    found,
    pycocotools_scores,
    records_of,
    task_for,
    value,
    xywh,
)
from washboard import tools

NAMES = ("a", "b", "c")
TASK = task_for(NAMES)
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def generate(seed, images, most):
    """Boxes on a coarse grid with few distinct scores, so that IoUs and scores both tie."""
    rng = np.random.default_rng(seed)

    def boxes(count):
        corners = rng.integers(0, 5, (count, 2)) * 4
        return np.hstack([corners, corners + rng.integers(4, 11, (count, 2)) * 4])

    outputs, labels = [], []
    for _ in range(images):
        truth = boxes(rng.choice([0, 1, 3, 8]))
        classes = rng.integers(0, 3, len(truth))
        crowds = rng.random(len(truth)) < 0.2
        labels.append({"boxes": truth, "labels": classes, "iscrowd": crowds})
        copies = rng.integers(0, len(truth), len(truth)) if rng.random() < 0.8 else []
        guesses = boxes(rng.integers(0, most + 1))
        near = truth[copies] + rng.integers(0, 3, (len(copies), 4))
        named = np.append(classes[copies], rng.integers(0, 3, len(guesses)))
        outputs.append(found(np.vstack([near, guesses]), rng.integers(1, 6, len(named)) / 8, named))
    return outputs, labels


def as_pycocotools(outputs, labels):
    annotations = [
        {"image_id": i, "bbox": xywh(box), "category_id": int(c), "iscrowd": int(crowd), "area": 1}
        for i, label in enumerate(labels)
        for box, c, crowd in zip(*label.values(), strict=True)
    ]
    document = {
        "images": [{"id": i} for i in range(len(labels))],
        "categories": [{"id": i, "name": name} for i, name in enumerate(NAMES)],
        "annotations": [one | {"id": i} for i, one in enumerate(annotations, 1)],
    }
    results = [
        {"image_id": i, "bbox": xywh(box), "score": score, "category_id": int(c)}
        for i, output in enumerate(outputs)
        for box, score, c in zip(*output.values(), strict=True)
    ]
    return pycocotools_scores(document, results)


def has_objects(labels):
    return any((~label["iscrowd"]).any() for label in labels)


@seeded
@given(st.integers(0, 10**6), st.integers(1, 12), st.sampled_from([0, 4, 20, 400]))
def test_generated_cases_equal_pycocotools(seed, images, most):
    outputs, labels = generate(seed, min(images, 2) if most > 100 else images, most)
    assume(has_objects(labels))
    records = records_of(TASK, outputs, labels)
    overall, at_half, by_class = as_pycocotools(outputs, labels)
    assert value(MAP, records) == pytest.approx(overall, abs=1e-6)
    assert value(MAP50, records) == pytest.approx(at_half, abs=1e-6)
    assert MAP.per_class(records) == pytest.approx(by_class, abs=1e-6)


@seeded
@given(st.integers(0, 10**6), st.lists(st.integers(0, 4), min_size=1, max_size=8))
def test_a_weight_equals_repeating_the_image(seed, weights):
    outputs, labels = generate(seed, len(weights), 6)
    drawn = np.repeat(np.arange(len(weights)), weights)
    assume(has_objects([labels[i] for i in drawn]))
    repeated = records_of(TASK, [outputs[i] for i in drawn], [labels[i] for i in drawn])
    records = records_of(TASK, outputs, labels)
    scores = MAP.score(records, np.array([weights, np.ones(len(weights))]))
    assert scores == pytest.approx([value(MAP, repeated), value(MAP, records)], abs=1e-9)


def test_real_detections_equal_pycocotools(subject, coco128):
    task, samples = subject.task, coco128.read().samples
    document = json.loads(coco128.path.read_text())
    image_ids = {image["file_name"]: image["id"] for image in document["images"]}
    category_ids = {category["name"]: category["id"] for category in document["categories"]}
    images = [tools.read_image(sample.image) for sample in samples]
    predictions = subject.predict([subject.prepare(wb.Scene("", image)) for image in images])
    rows, results = [], []
    for sample, image, seen in zip(samples, images, predictions, strict=True):
        rows.append(task.record(seen, task.label(task.parse(sample.label), tools.size_of(image))))
        results += [
            {"image_id": image_ids[sample.id], "bbox": xywh(box), "score": score}
            | {"category_id": category_ids[task.class_name(index)]}
            for box, score, index in zip(seen.boxes, seen.scores, seen.classes, strict=True)
        ]
    records = wb.Records.from_rows(task, rows)
    overall, at_half, by_class = pycocotools_scores(document, results)
    assert at_half > 25
    assert [value(MAP, records), value(MAP50, records)] == pytest.approx(
        [overall, at_half], abs=1e-6
    )
    assert MAP.per_class(records) == pytest.approx(by_class, abs=1e-6)
    assert task.findings(records) == []


def test_a_sample_scores_as_a_dataset_of_one():
    outputs, labels = generate(1, 20, 5)
    alone = [
        value(MAP, records_of(TASK, [output], [label])) if has_objects([label]) else np.nan
        for output, label in zip(outputs, labels, strict=True)
    ]
    assert np.isnan(alone).any() and np.nanmax(alone) > 0
    np.testing.assert_allclose(MAP.per_sample(records_of(TASK, outputs, labels)), alone, atol=1e-9)


def test_no_detections_score_zero_and_no_objects_have_no_score():
    label, box = {"boxes": [[0, 0, 9, 9]], "labels": [0]}, found([0, 0, 9, 9], [1], [0])
    assert value(MAP, records_of(TASK, [found()], [label])) == 0
    with pytest.raises(wb.Undefined, match="no object"):
        value(MAP, records_of(TASK, [box], [{"boxes": [], "labels": []}]))


def test_a_resample_without_objects_has_no_score():
    labels = [{"boxes": [[0, 0, 9, 9]], "labels": [0]}, {"boxes": [], "labels": []}]
    records = records_of(TASK, [found([0, 0, 9, 9], [1], [0]), found()], labels)
    np.testing.assert_equal(MAP.score(records, np.array([[0, 2], [2, 0]])), [np.nan, 100])


def test_memory_is_bounded_for_many_images_and_resamples():
    rng, images = np.random.default_rng(0), 5000
    each = np.full(images, 100)
    columns = {
        "scores": wb.Ragged(rng.random(100 * images, np.float32), each),
        "classes": wb.Ragged(np.tile(np.arange(100) % 8, images), each),
        "matched": wb.Ragged(np.tile(np.arange(100) < 6, images).astype(np.int16), each),
        "excused": wb.Ragged(np.zeros(100 * images, np.int16), each),
        "objects": wb.Ragged(np.tile(np.arange(8), images), np.full(images, 8)),
    }
    records = wb.Records(TASK, columns)
    weights = rng.multinomial(images, np.full(images, 1 / images), 200)
    last = MAP50.score(records, weights[-1:])
    tracemalloc.start()
    scores = MAP50.score(records, weights)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # a weight for each detection and resample would take 800 MB
    assert scores[-1] == pytest.approx(last[0])
