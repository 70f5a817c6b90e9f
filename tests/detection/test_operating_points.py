import contextlib
import io

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import washboard as wb
from detection.detection_kit import found, records_of, task_for, value, xywh
from washboard_plugins.tasks.detection.average_precision import MeanAveragePrecision
from washboard_plugins.tasks.detection.operating_point import Precision, Recall

NAMES = ("a", "b")
SIZES = (None, "small", "medium", "large")


def generate(seed):
    """Crowded boxes of about 32 and 96 pixels, so that detections touch objects of two sizes."""
    rng, outputs, labels = np.random.default_rng(seed), [], []
    for _ in range(25):
        count = rng.integers(9)
        corners = rng.integers(0, 3, (count, 2)) * 4
        sides = rng.choice([32, 96], (count, 1)) + rng.integers(-1, 2, (count, 2)) * 4
        boxes, classes = np.hstack([corners, corners + sides]), rng.integers(2, size=count)
        labels.append({"boxes": boxes, "labels": classes, "iscrowd": rng.random(count) < 0.15})
        copies = rng.integers(max(count, 1), size=count and rng.integers(10))
        near = boxes[copies] + rng.integers(0, 3, (len(copies), 4)) * 4
        outputs.append(found(near, rng.integers(1, 11, len(copies)) / 10, classes[copies]))
    return outputs, labels


def evaluated(outputs, labels, confidence=0):
    objects = [
        {"image_id": image, "bbox": xywh(box), "category_id": int(label), "iscrowd": int(crowd)}
        for image, truth in enumerate(labels)
        for box, label, crowd in zip(*truth.values(), strict=True)
    ]
    results = [
        {"image_id": image, "bbox": xywh(box), "score": score, "category_id": int(label)}
        for image, output in enumerate(outputs)
        for box, score, label in zip(*output.values(), strict=True)
        if score >= confidence
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "info": {},
            "images": [{"id": image} for image in range(len(labels))],
            "categories": [{"id": index} for index in range(len(NAMES))],
            "annotations": [
                entry | {"id": number, "area": np.prod(entry["bbox"][2:])}
                for number, entry in enumerate(objects, 1)
            ],
        }
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


@pytest.mark.parametrize("seed", range(4))
def test_map_by_size_equals_pycocotools(seed):
    data = generate(seed)
    records = records_of(task_for(NAMES), *data, size=(200, 200))
    ours = [value(MeanAveragePrecision(size=size), records) for size in SIZES]
    assert ours == pytest.approx(100 * evaluated(*data).stats[[0, 3, 4, 5]], abs=1e-6)


@pytest.mark.parametrize(("iou", "threshold"), [(0.5, 0), (0.75, 5)])
@pytest.mark.parametrize("size", SIZES)
def test_recall_and_precision_equal_pycocotools(size, iou, threshold):
    data, place = generate(7), SIZES.index(size)
    records, reference = records_of(task_for(NAMES), *data, (200, 200)), evaluated(*data, 0.7)
    options = {"confidence": 0.7, "iou": iou, "size": size}
    recalls = 100 * reference.eval["recall"][threshold, :, place, -1]
    assert list(Recall(**options).per_class(records).values()) == pytest.approx(recalls)
    assert value(Recall(**options, **{"class": "b"}), records) == pytest.approx(recalls[1])
    area = reference.params.areaRng[place]
    hits = np.concatenate(
        [
            image["dtMatches"][threshold][~image["dtIgnore"][threshold].astype(bool)] > 0
            for image in reference.evalImgs
            if image and image["aRng"] == area
        ]
    )
    assert value(Precision(**options), records) == pytest.approx(100 * hits.mean())


def test_older_records_have_no_score_by_size():
    records = records_of(task_for(NAMES), *generate(0), size=(200, 200))
    older = {name: column for name, column in records.columns.items() if "size" not in name}
    with pytest.raises(wb.Undefined, match="do not hold the objects' sizes"):
        value(MeanAveragePrecision(size="small"), wb.Records(records.task, older))
