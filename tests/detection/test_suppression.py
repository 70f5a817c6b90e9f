"""Suppression of duplicate boxes, against torchvision and against Darknet's own rule."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, strategies as st
from torchvision import ops

from detection.darknet_kit import TINY, seeded
from washboard_plugins.models._suppression import Suppression
from washboard_plugins.models.darknet.loader import Darknet


@seeded
@given(st.integers(0, 10**6), st.integers(0, 300), st.sampled_from([1, 10, 100]))
def test_suppression_equals_torchvisions(seed, count, most):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(-20, 10, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(20, 40, (count, 2))])
    scores = rng.random((count, 3))
    ours = Suppression(confidence=0.2, max_detections=most).detect(boxes, scores)
    rows, labels = np.nonzero(scores > 0.2)
    parts = (boxes[rows] + 20, scores[rows, labels], labels)
    kept = ops.batched_nms(*map(torch.from_numpy, parts), 0.45)[:most].numpy()
    np.testing.assert_array_equal(ours["boxes"], boxes[rows[kept]])
    np.testing.assert_array_equal(ours["labels"], labels[kept])


def darknets_survivors(boxes, scores, size, exponent):
    """Darknet's rule, pair by pair, on boxes as shares of the image."""
    shares = torch.tensor(boxes) / torch.tensor([size[1], size[0]] * 2)
    iou = ops.box_iou(shares, shares)
    closeness = (iou - (iou - ops.distance_box_iou(shares, shares, 0)).abs() ** exponent).numpy()
    kept = []
    for place in np.argsort(-scores.ravel()):
        row, label = divmod(place, scores.shape[1])
        if all(closeness[row, other] <= 0.45 for other, alike in kept if alike == label):
            kept.append((row, label))
    return kept


@pytest.mark.parametrize(
    ("lines", "options", "exponent"),
    [
        ("nms_kind=greedynms\nbeta_nms=0.9", {}, 0.6),
        ("nms_kind=diounms\nbeta_nms=0.9", {}, 0.9),
        ("nms_kind=greedynms", {"nms": "plain"}, math.inf),
        ("", {}, math.inf),
    ],
)
def test_suppression_is_that_of_the_cfg(cfg_of, lines, options, exponent):
    rng = np.random.default_rng(0)
    corners = rng.uniform(0, 12, (300, 2))
    boxes = np.hstack([corners, corners + rng.uniform(8, 16, (300, 2))])
    scores = rng.random((300, 2))
    model = Darknet(cfg=cfg_of(TINY + lines), weights=None, confidence=1e-9, **options)
    ours = model.load("detection", "cpu").function.suppression.select(boxes, scores)
    wanted = darknets_survivors(boxes, scores, (16, 32), exponent)[:100]
    assert list(zip(*ours, strict=True)) == wanted
