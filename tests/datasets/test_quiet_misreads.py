"""Set-ups that have two readings give the right score, or name the key that settles them."""

import numpy as np
import PIL.Image
import pytest

import washboard as wb
from detection.detection_kit import MAP, found, records_of, value
from washboard_plugins.tasks._classes import imagenet
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation

IMAGENET = [words.partition(",")[0] for words in imagenet().values()]


def right_output(label, count, folders=(), **model):
    task = Classification(dataset={"classes": sorted(folders)}, model=model)
    [output] = np.flatnonzero(task.contest(task.parse(label), count)[0])
    return output


@pytest.mark.parametrize(
    ("name", "numbers", "count", "as_text", "numeric"),
    [
        ("{}", range(12), 12, 4, 2),
        ("{}", range(1, 13), 12, 4, 1),
        ("{}", [0, 2, 10], 12, 4, 2),
        ("class_{}", range(12), 12, 4, 2),
    ],
)
def test_numbered_folders_need_an_order(name, numbers, count, as_text, numeric):
    case = name.format(2), count, [name.format(number) for number in numbers]
    with pytest.raises(wb.InputError, match="`class_order: text`"):
        right_output(*case)
    assert right_output(*case, class_order="text") == as_text
    assert right_output(*case, class_order="numeric") == numeric


def test_numbered_folders_that_have_one_reading():
    assert right_output("2", 10, map(str, range(10))) == 2
    assert right_output("02", 12, [f"{number:02}" for number in range(12)]) == 2
    assert right_output("2", 1000, map(str, range(1000))) == 2


@pytest.mark.parametrize(
    ("names", "output"), [(["background", *IMAGENET], 3), ([*IMAGENET, "other"], 2)]
)
def test_imagenet_with_a_background(names, output):
    wnid = list(imagenet())[2]
    for label, classes in ((2, ()), ("2", ["2", "10"]), (wnid, [wnid]), (wnid, ())):
        assert right_output(label, 1001, classes, classes=names) == output


def test_labels_that_may_count_the_background_are_refused():
    names = ["background", *IMAGENET]
    for label, model in ((2, {}), (1000, {"classes": names})):
        with pytest.raises(wb.InputError, match="`class_order: numeric`"):
            right_output(label, 1001, **model)
        assert right_output(label, 1001, class_order="numeric", **model) == label


@pytest.mark.parametrize("classes", [[], list("abc")])
@pytest.mark.parametrize(
    ("size", "maps"), [((32, 48), (32, 48)), ((32, 32), (8, 8)), ((32, 48), (16, 16))]
)
def test_scores_with_their_classes_last(classes, size, maps):
    last = np.random.default_rng(0).random((1, *maps, 3))
    views = [wb.Preprocessing().view(size)]
    task = Segmentation(dataset={"classes": classes})
    with pytest.raises(wb.InputError, match="`output_layout: nhwc`"):
        task.decode(last, views)
    told = Segmentation(dataset={"classes": classes}, model={"output_layout": "nhwc"})
    assert np.array_equal(told.decode(last, views), task.decode(last.transpose(0, 3, 1, 2), views))


@pytest.mark.parametrize(("count", "maps"), [(21, (16, 16)), (19, (13, 20)), (150, (8, 12))])
def test_many_classes_on_a_small_map_are_not_taken_for_that(count, maps):
    [mask] = Segmentation().decode(np.zeros((1, count, *maps)), [wb.Preprocessing().view((32, 48))])
    assert mask.shape == (32, 48)


def test_a_dense_scene_needs_a_limit_that_holds_it():
    boxes = [[x, y, x + 4, y + 4] for x in range(0, 100, 5) for y in range(0, 50, 5)]
    case = [found(boxes, [0.9] * 200, [0] * 200)], [{"boxes": boxes, "labels": [0] * 200}]
    with pytest.raises(wb.InputError, match=r"200 objects .* max_detections: 1000"):
        records_of(Detection(), *case)
    assert value(MAP, records_of(Detection(max_detections=1000), *case)) == pytest.approx(100)
    assert value(MAP, records_of(Detection(max_detections=100), *case)) == pytest.approx(5100 / 101)


@pytest.mark.parametrize(
    ("in_label", "in_output", "title"),
    [("masks", "masks", "box mAP"), ("keypoints", "keypoints", "box mAP"), ("masks", "x", "mAP")],
)
def test_the_title_says_that_boxes_are_scored(tmp_path, in_label, in_output, title):
    box = {"boxes": [[1, 1, 5, 5]], "labels": [0]}
    results = wb.run(
        {"task": "detection"},
        model=lambda batch: [box | {"scores": [1], in_output: [0]}] * len(batch),
        dataset=[(PIL.Image.new("RGB", (8, 8)), box | {in_label: [0]})],
        out=tmp_path,
    )
    assert results.metrics["map"].title == title


class Depth(wb.Task):
    name = "depth"


@pytest.mark.parametrize("label", [np.zeros((8, 12)), {"coarse": np.zeros((2, 16, 24))}, "a.png"])
def test_a_plugin_tasks_map_never_stays_put(label):
    warps = [wb.Warp.affine(np.array([[1, 0, 2], [0, 1, 0]]), (8, 12))]
    assert Depth().follow(label, []) is label and Depth().follow(128, warps) == 128
    with pytest.raises(wb.InputError, match=r"Define `move\(self, label, warp\)`"):
        Depth().follow(label, warps)
