"""Real datasets of boxes score as their own labels say."""

import shutil

import numpy as np
import pytest

import washboard as wb
from detection.detection_kit import MAP, found, objects_of, task_for, value, whole_frame
from washboard import tools
from washboard_plugins.tasks.detection.formats.coco import Coco
from washboard_plugins.tasks.detection.formats.kitti import Kitti
from washboard_plugins.tasks.detection.formats.voc import Voc
from washboard_plugins.tasks.detection.formats.yolo import Yolo


@pytest.fixture(scope="module")
def real(data_folder, coco128):
    return {
        "coco": coco128.read(),
        "yolo": Yolo(path=data_folder / "coco128/config.yaml", split="train").read(),
        "voc": Voc(path=data_folder / "voc").read(),
        "kitti": Kitti(path=data_folder / "kitti").read(),
    }


@pytest.fixture(scope="module")
def real_objects(real):
    return {name: objects_of(data) for name, data in real.items()}


def score(classes, labels, outputs):
    task = task_for(classes)
    seen = task.decode(outputs, [whole_frame((1, 1))] * len(outputs))
    return value(MAP, wb.Records.from_rows(task, list(map(task.record, seen, labels))))


def shaky(labels):
    """A fair detector: every box and region, a little off, with a random score."""
    rng = np.random.default_rng(0)
    return [
        found(
            label.boxes + rng.random(label.boxes.shape) * [-4, -4, 4, 4],
            rng.random(len(label.boxes)),
            label.classes.clip(0),
        )
        for label in labels
    ]


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("coco", (128, 929, 10)),
        ("yolo", (128, 929, 0)),
        ("voc", (20, 52, 6)),
        ("kitti", (4, 18, 13)),
    ],
)
def test_a_model_that_returns_the_labels_scores_100(real, real_objects, name, counts):
    labels = list(real_objects[name].values())
    ignored = np.concatenate([label.ignored for label in labels])
    assert (len(labels), (~ignored).sum(), ignored.sum()) == counts
    kept = [label[~label.ignored] for label in labels]
    outputs = [found(label.boxes, np.ones(len(label.boxes)), label.classes) for label in kept]
    assert score(real[name].facts["classes"], labels, outputs) == pytest.approx(100)


def test_yolo_text_scores_as_its_json_without_the_crowds(real, real_objects):
    classes = real["coco"].facts["classes"]
    assert real["yolo"].facts["classes"] == classes
    assert list(real_objects["yolo"]) == list(real_objects["coco"])
    from_json = [label[~label.ignored] for label in real_objects["coco"].values()]
    outputs = shaky(from_json)
    expected = score(classes, from_json, outputs)
    assert 20 < expected < 90
    assert score(classes, real_objects["yolo"].values(), outputs) == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize("name", ["voc", "kitti"])
def test_an_export_reads_back_to_the_same_score(real, real_objects, name, tmp_path):
    data, labels = real[name], real_objects[name]
    shutil.copytree(data.samples[0].image.parent, tmp_path / "images")
    sizes = [tools.size_of(tools.read_image(sample.image)) for sample in data.samples]
    classes = data.facts["classes"]
    section = task_for(classes).export(tmp_path, zip(labels, sizes, labels.values(), strict=True))
    again = Coco(path=tmp_path / section["path"], images=tmp_path / section["images"]).read()
    outputs = shaky(labels.values())
    expected = score(classes, labels.values(), outputs)
    assert score(again.facts["classes"], objects_of(again).values(), outputs) == pytest.approx(
        expected
    )
    assert score(classes, [label[~label.ignored] for label in labels.values()], outputs) < expected
