import cv2
import numpy as np
import pytest
import torch

import washboard as wb
from detection.detection_kit import MAP, found, records_of, task_for, value, whole_frame
from washboard_plugins.perturbations.distortion import Distortion
from washboard_plugins.tasks.detection.task import Detection

BOX, OTHER = [10, 20, 50, 80], [60, 5, 90, 30]
TASK = task_for(("cat", "dog"))
VIEW = whole_frame((100, 100))
CAT = {"boxes": [BOX], "labels": ["cat"]}


def objects(boxes, size, task=TASK, **more):
    return task.label(task.parse({"boxes": boxes, "labels": [0] * len(boxes)} | more), size)


@pytest.mark.parametrize(
    ("keys", "in_view"),
    [
        ({"height": 50, "width": 50}, [10, 20, 30, 40]),
        ({"height": 50, "width": 50, "letterbox": 114}, [10, 22, 30, 32]),
        ({"crop": {"top": 30, "left": 10}}, [30, 10, 110, 50]),
    ],
)
def test_boxes_return_to_the_camera_frame(keys, in_view):
    view = wb.Preprocessing(**keys).view((100, 200))
    [seen] = TASK.decode([found(in_view, [1], [0])], [view])
    np.testing.assert_allclose(seen.boxes, [[40, 40, 120, 80]])


def test_every_form_of_output_gives_the_same_detections():
    plain = found([OTHER, BOX], [0.5, 0.9], [1, 0])
    padded = found([OTHER, BOX, [0] * 4, BOX], [0.5, 0.9, 0, 0.7], [1, 0, 0, -1])
    batched = {key: np.stack([part, part]) for key, part in padded.items()}
    as_lists = {key: part.tolist() for key, part in plain.items()}
    of_lists = {key: [part, part] for key, part in plain.items()}
    for output, count in (
        ([plain] * 2, 2),
        (batched, 2),
        (of_lists, 2),
        ([as_lists], 1),
        (plain, 1),
    ):
        decoded = TASK.decode(output, [VIEW] * count)
        assert [seen.boxes.tolist() for seen in decoded] == [[BOX, OTHER]] * count
        assert [seen.classes.tolist() for seen in decoded] == [[0, 1]] * count


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.zeros((2, 84, 100)), r"shape \(2, 84, 100\).*yolo_onnx"),
        ([{"bboxes": []}] * 2, "a dict of bboxes"),
        ([found()], "1 results for 2 images"),
        (found([BOX, BOX], [1, 1], [0, 0]), "do not hold 2 images"),
        ([found([BOX], [1, 1], [0])] * 2, "shapes"),
        ([found([BOX], [1], [2])] * 2, "label 2, but its `classes` name only 2"),
        ([found([BOX], [1], [0]) | {"labels": np.array([0.9])}] * 2, "whole numbers"),
        ([found([[60, 60, 10, 10]] * 3, [1] * 3, [0] * 3)] * 2, "not a width"),
    ],
)
def test_a_wrong_output_is_named(output, message):
    with pytest.raises(wb.InputError, match=message):
        TASK.decode(output, [VIEW] * 2)


@pytest.mark.parametrize("key", ["boxes", "scores"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_output_that_is_not_finite_is_wrong_and_reported(key, bad):
    output = found([BOX, OTHER], [0.9, 0.1], [0, 0])
    output[key][1] = bad
    records = records_of(TASK, [output], [CAT])
    assert records["invalid"].all() and value(MAP, records) == 0


def test_classes_match_by_name_whatever_their_numbers_and_spelling():
    task = task_for(("tv", "couch"), ("__background__", "sofa", "N/A", "tvmonitor"))
    label = {"boxes": [BOX, OTHER], "labels": ["tv", "couch"]}
    assert value(MAP, records_of(task, [found([BOX, OTHER], [1, 1], [3, 1])], [label])) == 100


@pytest.mark.parametrize(("names", "source"), [(("x", "kitten"), "kitten"), ((), 1)])
def test_classes_match_by_an_explicit_map(names, source):
    task = task_for(("cat",), names, class_map={source: "cat"})
    output = found([OTHER, BOX], [1, 0.5], [0, 1])
    assert value(MAP, records_of(task, [output], [CAT])) == pytest.approx(100)


def test_class_numbers_are_never_guessed():
    with pytest.raises(wb.InputError, match="never guessed"):
        task_for(("cat",), ()).decode([found()], [VIEW])
    with pytest.raises(wb.InputError, match=r"none of the model's classes \(car\).*class_map"):
        task_for(("cat",), ("car",)).check(labelled=True)


def test_classes_that_the_model_lacks_are_listed():
    task = task_for(("cat", "dog", "yak"), ("cat",))
    label = {"boxes": [BOX, OTHER], "labels": ["cat", "dog"]}
    records = records_of(task, [found(BOX, [1], [0])], [label])
    [finding] = task.findings(records)
    assert "1 of 2 objects" in finding and "dog (1)" in finding and "yak" not in finding
    assert MAP.per_class(records) == pytest.approx({"cat": 100})


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (found(BOX, [1], [1]), "order of its `classes`"),
        (found(np.divide(BOX, 100), [1], [0]), "pixels"),
    ],
)
def test_a_score_near_zero_is_explained(output, message):
    [finding] = TASK.findings(records_of(TASK, [output] * 10, [CAT] * 10))
    assert message in finding


@pytest.mark.parametrize(("region", "score"), [(None, 100), ("cat", 100), ("dog", 50)])
def test_an_ignore_region_excuses_its_own_class_or_every_class(region, score):
    label = {"boxes": [BOX, [55, 0, 100, 100]], "labels": ["cat", region], "iscrowd": [0, 1]}
    records = records_of(TASK, [found([OTHER, BOX], [0.9, 0.5], [0, 0])], [label])
    assert value(MAP, records) == pytest.approx(score)


@pytest.mark.parametrize(
    ("label", "message"),
    [
        ({"boxes": [[10, 10, 50, 110]]}, r"box 1 \(10, 10, 50, 110\) lies outside its 200x100"),
        ({"boxes": [[50, 10, 10, 20]]}, "negative"),
        ({"boxes": [[0, 0, np.nan, 5]]}, "not a number"),
        ({"size": (50, 100)}, "for a 100x50 image, but it is 200x100"),
        ({"labels": ["cap"]}, "Did you mean 'cat'"),
        ({"labels": [2]}, "no class 2"),
        ({"labels": []}, "0 labels"),
    ],
)
def test_a_wrong_label_is_named(label, message):
    with pytest.raises(wb.InputError, match=message):
        TASK.label(TASK.parse({"boxes": [[0, 0, 9, 9]], "labels": [0]} | label), (100, 200))


def test_a_small_overshoot_is_kept():
    assert objects([[-1, 0, 101.5, 50]], (100, 100)).boxes.tolist() == [[-1, 0, 101.5, 50]]


def test_a_model_is_fully_consistent_with_itself():
    rng, task = np.random.default_rng(0), Detection()
    corners = rng.integers(0, 50, (3, 300, 2))
    boxes = np.concatenate([corners, corners + rng.integers(0, 20, corners.shape)], -1)
    output = {
        "boxes": boxes,
        "scores": rng.random((3, 300)),
        "labels": rng.integers(0, 2, (3, 300)),
    }
    rows = [task.record(seen, task.as_label(seen)) for seen in task.decode(output, [VIEW] * 3)]
    assert value(MAP, wb.Records.from_rows(task, rows)) == pytest.approx(100)


def painted_bounds(image):
    rows, columns = np.nonzero(image[..., 0] > 127)
    return [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


@pytest.mark.parametrize("strength", Distortion.levels)
@pytest.mark.parametrize(
    "box", [(40, 30, 200, 150), (20, 100, 620, 215), (300, 220, 350, 260), (0, 0, 640, 480)]
)
def test_a_box_follows_its_pixels_under_distortion(box, strength):
    image = np.zeros((480, 640, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    [scene] = Distortion().perturb([wb.Scene("", image)], [strength], None)
    moved = TASK.follow(objects([box], (480, 640)), scene.warps)
    np.testing.assert_allclose(moved.boxes[0], painted_bounds(scene.image), atol=2)


def test_a_box_follows_a_rotation():
    image = np.zeros((200, 300, 3), np.uint8)
    image[60:120, 90:200] = 255
    matrix = cv2.getRotationMatrix2D((150, 100), 30, 0.9)
    moved = TASK.move(objects([[90, 60, 200, 120]], (200, 300)), wb.Warp.affine(matrix, (200, 300)))
    expected = painted_bounds(cv2.warpAffine(image, matrix, (300, 200)))
    np.testing.assert_allclose(moved.boxes[0], expected, atol=2)


def test_a_box_is_clipped_and_a_sliver_is_ignored():
    shift = wb.Warp.affine([[1, 0, -49], [0, 1, 0]], (100, 100))
    moved = TASK.move(objects([BOX, [40, 5, 90, 30], [0, 0, 9, 9]], (100, 100)), shift)
    np.testing.assert_allclose(moved.boxes[:2], [[0, 20, 1, 80], [0, 5, 41, 30]], atol=1e-3)
    assert moved.ignored.tolist() == [True, False, True]
    assert len(TASK.move(objects([], (100, 100)), shift).boxes) == 0


def test_plain_detections_have_a_loss_that_ranks_them():
    def loss(*parts):
        output = {key: torch.tensor(part) for key, part in found(*parts).items()}
        scores = output["scores"].requires_grad_()
        result = TASK.loss([output], [objects([BOX], (100, 100))], [VIEW])
        return result.item(), torch.autograd.grad(result.sum(), scores)[0].tolist()

    assert loss(BOX, [1], [0]) == (0, [-1])
    assert loss([BOX, OTHER], [0.75, 0.5], [0, 0]) == (0.5, [-1, 1])
    assert loss(BOX, [1], [1])[0] == 2
    assert loss() == (1, [])


def test_pictures_and_captions_show_labels_and_confident_boxes():
    label = objects([BOX], (100, 100))
    [seen] = TASK.decode([found([OTHER, BOX], [0.9, 0.01], [1, 0])], [VIEW])
    blank = np.zeros((200, 200, 3), np.uint8)
    picture = TASK.draw(blank, 2, label, seen)
    assert not blank.any()
    assert picture[:, 20].any() and picture[50, 120].any()
    assert TASK.caption(label, seen).startswith("found 0 of 1 at confidence 0.25 or more, 1 false")
    assert TASK.caption(label, None) == "1 labelled"
    assert TASK.caption(None, seen) == "1 detected at confidence 0.25 or more"


def test_numbers_that_are_taken_as_the_models_are_named():
    task, box = task_for((), ["person", "bicycle"]), [[10, 10, 50, 50]]
    records = records_of(task, [found(box, [0.9], [1])], [{"boxes": box, "labels": [1]}])
    assert "Assumed: 1 is bicycle" in task.findings(records)[0]
    with pytest.raises(wb.InputError, match="Give indices"):
        task.decode([found(box, [0.9]) | {"labels": ["car"]}], [whole_frame((100, 100))])
