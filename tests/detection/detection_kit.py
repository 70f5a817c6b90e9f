"""What the detection tests share."""

import contextlib
import io

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import washboard as wb
from washboard import tools
from washboard_plugins.tasks.detection.average_precision import (
    MeanAveragePrecision,
    MeanAveragePrecision50,
)
from washboard_plugins.tasks.detection.task import Detection

MAP, MAP50 = MeanAveragePrecision(), MeanAveragePrecision50()


def task_for(dataset, model=None, **keys):
    classes = dataset if model is None else model
    return Detection(dataset={"classes": dataset}, model={"classes": classes, **keys})


def whole_frame(size):
    return wb.Preprocessing().view(size)


def found(boxes=(), scores=(), labels=()):
    return {
        "boxes": np.reshape(boxes, (-1, 4)).astype(float),
        "scores": np.array(scores, float),
        "labels": np.array(labels, int),
    }


def records_of(task, outputs, labels, size=(100, 100)):
    predictions = task.decode(outputs, [whole_frame(size)] * len(outputs))
    objects = [task.label(task.parse(label), size) for label in labels]
    return wb.Records.from_rows(task, list(map(task.record, predictions, objects)))


def value(metric, records):
    return metric.score(records, np.ones((1, len(records))))[0]


def objects_of(data):
    """Each sample's labels by its id, as a run would hold them."""
    task = task_for(data.facts.get("classes", ()))
    return {
        sample.id: task.label(
            task.parse(sample.label), tools.size_of(tools.read_image(sample.image))
        )
        for sample in data.samples
    }


def pycocotools_scores(document, results):
    """mAP, mAP50, and the AP of each class that has objects."""
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **document}
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(results) if results else COCO(), "bbox")
        evaluation.params.areaRng, evaluation.params.maxDets = [[0, 1e10]], [100]
        evaluation.evaluate()
        evaluation.accumulate()
    precision = 100 * evaluation.eval["precision"][:, :, :, 0, 0]
    present = precision[0, 0] >= 0
    names = np.array([truth.cats[key]["name"] for key in evaluation.params.catIds])[present]
    precision = precision[:, :, present]
    by_class = dict(zip(names, precision.mean((0, 1)), strict=True))
    return precision.mean(), precision[0].mean(), by_class


def xywh(box):
    x1, y1, x2, y2 = map(float, box)
    return [x1, y1, x2 - x1, y2 - y1]
