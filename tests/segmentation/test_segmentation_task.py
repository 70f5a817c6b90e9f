import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st
from torch.nn import functional

import washboard as wb
from washboard_plugins.tasks.segmentation.metrics import MeanIou, PixelAccuracy
from washboard_plugins.tasks.segmentation.task import Segmentation

CLASSES = ["sky", "road", "car", "bus"]
TASK = Segmentation(dataset={"classes": CLASSES})
SIZE = (24, 32)
VIEW = wb.Preprocessing().view(SIZE)


def records(predictions, labels, task=TASK):
    return wb.Records.from_rows(task, list(map(task.record, predictions, labels)))


def score(metric, rows):
    return metric.score(rows, np.ones((1, len(rows))))[0]


def blocks(seed, low=0, high=4):
    cells = np.random.default_rng(seed).integers(low, high, (6, 8))
    return cells.repeat(4, 0).repeat(4, 1).astype(np.int16)


def one_hot(mask, count=4):
    return np.eye(count, dtype=np.float32)[mask].transpose(2, 0, 1)[None]


@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.integers(0, 10**6), st.lists(st.integers(0, 3), min_size=3, max_size=3).filter(any))
def test_scores_equal_a_confusion_matrix_of_the_repeated_images(seed, draws):
    labels = [blocks(seed + i, -1, 2 + i) for i in range(3)]
    predictions = [np.roll(blocks(seed + 9 + i, 0, 3), 1) for i in range(3)]
    truth, guess = (np.repeat(masks, draws, axis=0).ravel() for masks in (labels, predictions))
    matrix = np.zeros((4, 4))
    np.add.at(matrix, (truth[truth >= 0], guess[truth >= 0]), 1)
    union = matrix.sum(0) + matrix.sum(1) - matrix.diagonal()
    rows, weights = records(predictions, labels), np.array([draws])
    iou = 100 * matrix.diagonal()[union > 0] / union[union > 0]
    assert MeanIou().score(rows, weights) == pytest.approx(iou.mean())
    assert PixelAccuracy().score(rows, weights) == pytest.approx(
        100 * matrix.trace() / matrix.sum()
    )


def test_ignored_pixels_and_absent_classes_do_not_count():
    label = blocks(0, -1, 2)
    rows = records([np.where(label < 0, 3, label).astype(np.int16)], [label])
    assert score(MeanIou(), rows) == score(PixelAccuracy(), rows) == 100
    assert MeanIou().per_class(rows) == {"sky": 100, "road": 100}


def test_an_image_with_no_labelled_pixel_has_no_score():
    blank, mask = np.full(SIZE, -1, np.int16), blocks(0)
    np.testing.assert_equal(MeanIou().per_sample(records([mask] * 2, [blank, mask])), [np.nan, 100])
    with pytest.raises(wb.Undefined):
        score(MeanIou(), records([mask], [blank]))


@pytest.mark.parametrize("shape", [(4, 6, 8), (4, 17, 13), (4, 48, 64), (40, 7, 9), (300, 6, 8)])
def test_scores_are_enlarged_before_the_argmax(shape):
    generator = torch.Generator().manual_seed(0)
    scores = torch.randn(2, *shape, generator=generator)
    scores += 3 * torch.randn(2, shape[0], 1, 1, generator=generator)
    wanted = functional.interpolate(scores, SIZE, mode="bilinear").argmax(1).numpy()
    np.testing.assert_array_equal(Segmentation().decode(scores.numpy(), [VIEW] * 2), wanted)


@pytest.mark.parametrize("as_ids", [False, True])
@pytest.mark.parametrize(
    ("keys", "seen"),
    [
        ({"height": 64, "width": 64, "letterbox": 3}, np.s_[:, :]),
        ({"crop": {"top": 8, "right": 4}, "height": 32, "width": 56}, np.s_[8:, :28]),
        ({"shorter_side": 48, "height": 32, "width": 32}, np.s_[4:20, 8:24]),
    ],
)
def test_predictions_return_to_the_frame(keys, seen, as_ids):
    label, view = blocks(1), wb.Preprocessing(**keys).view(SIZE)
    scores = np.stack([view.image(plane) for plane in one_hot(label)[0]])[None]
    [mask] = TASK.decode(scores.argmax(1) if as_ids else scores, [view])
    wanted = np.full(SIZE, -1)
    wanted[seen] = label[seen]
    np.testing.assert_array_equal(mask, wanted)

    rows = records([mask], [label])
    assert score(PixelAccuracy(), rows) == pytest.approx(100 * label[seen].size / label.size)
    assert any("crop hides" in line for line in TASK.findings(rows)) == (wanted < 0).any()
    assert score(MeanIou(), records([mask], [TASK.as_label(mask)])) == 100
    assert TASK.loss(torch.from_numpy(scores) * 100, [label], [view]) < 0.01


def test_loss_is_cross_entropy_at_the_mask_size():
    scores = torch.randn(2, 4, 6, 8, generator=torch.Generator().manual_seed(0))
    labels = [blocks(0, -1), np.full(SIZE, -1, np.int16)]
    enlarged = functional.interpolate(scores[:1], SIZE, mode="bilinear")
    wanted = functional.cross_entropy(
        enlarged, torch.tensor(labels[0])[None].long(), ignore_index=-1
    )
    assert TASK.loss(scores, labels, [VIEW] * 2).tolist() == pytest.approx([wanted.item(), 0])


def test_classes_match_by_name_and_map():
    model = {"classes": ["Car", "van", "Road", "tree", "sky"], "class_map": {"van": "car"}}
    task = Segmentation(dataset={"classes": CLASSES, "ignore": "bus"}, model=model)
    ids = blocks(0, 0, 5)
    [mask] = task.decode(one_hot(ids, 5), [VIEW])
    np.testing.assert_array_equal(mask, np.array([2, 2, 1, -2, 0])[ids])
    cars, even = np.full(SIZE, 2, np.int16), torch.zeros(1, 5, 2, 2, requires_grad=True)
    loss = task.loss(even, [cars], [VIEW])
    assert loss.item() == pytest.approx(-np.log(2 / 5))
    assert torch.autograd.grad(loss, even)[0].isfinite().all()
    with pytest.raises(wb.InputError, match="no class for the dataset's bus"):
        Segmentation(dataset={"classes": CLASSES}, model=model).check(labelled=True)


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (np.zeros((1, 21, 4, 4)), "scores 21 classes, but the dataset has 4"),
        (np.full((1, 4, 4), 4), "ids 4 to 4"),
        (np.full((1, 1, 4, 4), 0.3), "one score per pixel"),
        (np.zeros((2, 4, 4, 4)), r"shape \(2, 4, 4, 4\)"),
        ({"out": 1, "aux": 2}, "`output`: out, aux"),
    ],
)
def test_outputs_that_do_not_fit(output, message):
    with pytest.raises(wb.InputError, match=message):
        TASK.decode(output, [VIEW])


def test_scores_that_are_not_finite_count_as_wrong():
    label = blocks(0)
    scores = one_hot(label)
    scores[0, 2, 3, 3] = np.nan
    rows = records(TASK.decode(scores, [VIEW]), [label])
    assert rows["invalid"].all()
    assert score(MeanIou(), rows) == 0


@pytest.mark.parametrize("level", range(5))
def test_a_mask_moves_with_a_painted_rectangle(level):
    from washboard_plugins.perturbations.distortion import Distortion

    image, mask = np.full((360, 480, 3), 100, np.uint8), np.zeros((360, 480), np.int16)
    image[90:200, 150:330], mask[90:200, 150:330] = 250, 3
    [scene] = Distortion().perturb([wb.Scene("a", image)], [Distortion.levels[level]], None)
    moved = TASK.follow(mask, scene.warps)
    grey = scene.image[..., 0]
    painted = np.select([grey > 175, grey > 50], [3, 0], -1).astype(np.int16)
    inner = cv2.morphologyEx(painted, cv2.MORPH_GRADIENT, np.ones((3, 3))) == 0
    assert set(np.unique(moved)) == {-1, 0, 3}
    np.testing.assert_array_equal(moved[inner], painted[inner])


def test_drawing_leaves_ignored_pixels_alone():
    label, picture = blocks(0, -1), np.full((48, 64, 3), 90, np.uint8)
    drawn = TASK.draw(picture, 2, label, None)[::2, ::2]
    np.testing.assert_array_equal((drawn == 90).all(-1), label < 0)
    assert len(np.unique(drawn.reshape(-1, 3), axis=0)) == 5
    assert TASK.caption(label, blocks(0, -1)) == "mIoU 100.0"


def test_a_threshold_reads_one_channel_as_two_classes():
    mask = blocks(0, 0, 2)
    chances = (0.3 + 0.4 * mask)[None, None]
    task = Segmentation(dataset={"classes": CLASSES[:2]}, model={"threshold": 0.5})
    for output in (chances, chances[0]):
        np.testing.assert_array_equal(task.decode(output, [VIEW])[0], mask)
    with pytest.raises(wb.InputError, match="`threshold`"):
        Segmentation(dataset={"classes": CLASSES[:2]}).decode(chances, [VIEW])


def test_labels_of_one_class_alone_are_pointed_out():
    mask = blocks(0, -1, 1)
    assert "Only 'sky'" in TASK.findings(records([mask.clip(0)], [mask]))[0]
