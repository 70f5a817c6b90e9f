"""The boxes and the training loss of Darknet's [yolo] layers."""

import math

import numpy as np
import pytest
import torch
from torchvision import ops

import washboard as wb
from detection.darknet_kit import HEAD, NET, module_of, noise
from washboard import tools
from washboard_plugins.models._suppression import Suppression
from washboard_plugins.models.darknet._loss import overlap_loss
from washboard_plugins.models.darknet._output import Head, Output
from washboard_plugins.models.darknet._sections import Yolo
from washboard_plugins.tasks.detection.boxes import Objects


def blank_head(**keys):
    """A grid of 2x4 steps of 8 pixels, whose every logit is 0."""
    section = Yolo(classes=2, num=2, anchors=(8, 8, 16, 12), **keys)
    return Head.of(torch.zeros(1, 14, 2, 4, requires_grad=True), section, (16, 32))


def target(*boxes, ignored=False):
    count = len(boxes)
    return Objects(np.reshape(boxes, (-1, 4)), np.ones(count, int), np.full(count, ignored))


def test_scale_x_y_stretches_the_centre_about_the_middle_of_its_step():
    logits = torch.tensor([[math.log(3), 0, math.log(2), 0]])
    box = blank_head(scale_x_y=1.2).boxes(logits, torch.tensor([11]))  # row 1, column 1, anchor 1
    assert box[0].tolist() == pytest.approx([14.4 - 16, 12 - 6, 14.4 + 16, 12 + 6], abs=1e-5)


@pytest.mark.parametrize(
    ("keys", "objects", "terms"),
    [
        ({}, target(), 16),
        ({"ignore_thresh": 1}, target([8, 8, 16, 16]), 16 + 2),
        ({"ignore_thresh": 0.3}, target([8, 8, 16, 16]), 15 + 2),
        ({"iou_thresh": 0.3, "iou_normalizer": 0}, target([8, 8, 16, 16]), 16 + 4),
        ({"obj_normalizer": 2, "cls_normalizer": 3}, target([8, 8, 16, 16]), 32 + 6),
        ({}, target([0, 0, 16, 16], ignored=True), 8),
    ],
)
@pytest.mark.parametrize("kind", ["mse", "ciou"])
def test_the_loss_counts_the_cells_that_darknet_counts(keys, objects, terms, kind):
    loss = Output([blank_head(**keys, iou_loss=kind)], Suppression()).loss([objects])
    assert loss.item() == pytest.approx(terms * math.log(2))


@pytest.mark.parametrize(
    ("kind", "reference"),
    [
        ("giou", ops.generalized_box_iou_loss),
        ("diou", ops.distance_box_iou_loss),
        ("ciou", ops.complete_box_iou_loss),
    ],
)
def test_box_losses_and_gradients_equal_torchvisions(kind, reference):
    corners = 20 * noise(2, 50, 4)
    corners[..., 2:] += corners[..., :2] + 1
    boxes, truth = corners[0].requires_grad_(), corners[1]
    ours, theirs = overlap_loss(boxes, truth, kind), reference(boxes, truth)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), boxes) for loss in (ours, theirs)))


def test_a_network_learns_a_box_from_scratch(cfg_of):
    body = (
        "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=5\nstride=2\npad=1\nactivation=leaky\n"
    )
    module = module_of(cfg_of(f"{NET}{body * 2}{HEAD}iou_loss=ciou\niou_normalizer=0.07")).train()
    image, box = torch.zeros(1, 3, 16, 32), [17, 3, 28, 12]
    image[..., 3:12, 17:28] = 1
    optimiser = torch.optim.Adam(module.parameters(), 0.02)
    for _ in range(150):
        optimiser.zero_grad()
        module(image).loss([target(box)]).backward()
        optimiser.step()
    [seen] = module(image).detections()
    assert seen["labels"][0] == 1 and seen["scores"][0] > 0.8
    np.testing.assert_allclose(seen["boxes"][0], box, atol=1)


def test_an_attack_gets_each_images_own_loss_and_leaves_the_model(subject, coco128, monkeypatch):
    task, module = subject.task, subject.network.function
    before = {name: tensor.clone() for name, tensor in module.state_dict().items()}
    samples = coco128.read().samples[:3]
    images = [tools.read_image(sample.image) for sample in samples]
    pairs = zip(samples, images, strict=True)
    labels = [task.label(task.parse(sample.label), image.shape[:2]) for sample, image in pairs]
    inputs = [subject.prepare(wb.Scene("", image)) for image in images]
    deltas = [torch.zeros(image.shape, requires_grad=True) for image in images]
    monkeypatch.delattr(Suppression, "detect")  # a loss must not need it

    losses = subject.loss(inputs, deltas, labels)
    steps = [2 / 255 * slope.sign() for slope in torch.autograd.grad(losses.sum(), deltas)]
    assert (subject.loss(inputs, steps, labels) > 1.3 * losses).all()
    assert subject.loss(inputs[2:], deltas[2:], labels[2:]).item() == pytest.approx(
        losses[2].item(), 1e-4
    )
    assert all(torch.equal(before[name], tensor) for name, tensor in module.state_dict().items())
