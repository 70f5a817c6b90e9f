"""YOLOv4's training loss (Bochkovskiy, Wang and Liao 2020), for one [yolo] layer."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

import washboard as wb
from washboard_plugins.tasks.detection._loss import TINY, area, intersection, iou, mostly_inside
from washboard_plugins.tasks.detection.boxes import Objects, sides

if TYPE_CHECKING:
    from washboard_plugins.models.darknet._output import Head

_NAMES_A_CLASS = math.log(0.25 / 0.75)  # Darknet spares a near miss only above this logit


def head_loss(head: "Head", targets: Sequence[Objects]) -> Tensor:
    """Each image's loss, (N,): sums over its cells, so that no image depends on another."""
    with torch.no_grad():
        boxes = head.boxes(head.logits, head.cells())
    images = zip(head.logits, boxes, targets, strict=True)
    return torch.stack([_image_loss(head, *image) for image in images])


def _image_loss(head: "Head", logits: Tensor, boxes: Tensor, target: Objects) -> Tensor:
    section, device = head.section, logits.device
    objects = target[~target.ignored]
    owners, cells = _assign(head, objects.boxes)
    used, slots, shares = np.unique(cells, return_inverse=True, return_counts=True)
    positive = torch.as_tensor(used, device=device)
    chosen = logits[positive]

    truth = boxes.new_tensor(objects.boxes)
    regions = boxes.new_tensor(target.boxes[target.ignored])
    near = (iou(boxes[:, None], truth) > section.ignore_thresh).any(1)
    near &= logits.detach()[:, 5:].amax(1) > _NAMES_A_CLASS
    present = torch.zeros_like(near).index_fill(0, positive, True)
    counted = present | ~(near | mostly_inside(boxes, regions).any(1))
    objectness = cross_entropy(logits[:, 4], present.float(), counted.float(), reduction="sum")

    classes = np.full((len(used), section.classes), section.label_smooth_eps / 2)
    classes[slots, objects.classes[owners]] = 1 - section.label_smooth_eps / 2
    naming = cross_entropy(chosen[:, 5:], logits.new_tensor(classes), reduction="sum")

    errors = _box_errors(head, chosen[slots], positive[slots], truth[owners])
    placing = (errors / logits.new_tensor(shares[slots])).sum()  # objects may share a cell
    return (
        section.obj_normalizer * objectness
        + section.cls_normalizer * naming
        + section.iou_normalizer * placing
    )


def _assign(head: "Head", boxes: wb.Array) -> tuple[wb.Array, wb.Array]:
    """Pairs of an object and a cell: at its centre, the best anchor and all above `iou_thresh`."""
    section = head.section
    anchors, shapes = np.reshape(section.anchors, (-1, 2)), sides(boxes)[:, None]
    shared = np.minimum(anchors, shapes).prod(-1)
    fit = shared / (anchors.prod(-1) + shapes.prod(-1) - shared)
    suited = (fit > section.iou_thresh) | (fit.argmax(1)[:, None] == np.arange(len(anchors)))
    owners, own_anchor = np.nonzero(suited[:, section.own_anchors])
    column, row = ((boxes[owners, :2] + boxes[owners, 2:]) / 2 // head.stride).astype(int).T
    return owners, (row * head.grid[1] + column) * len(section.own_anchors) + own_anchor


def _box_errors(head: "Head", logits: Tensor, cells: Tensor, truth: Tensor) -> Tensor:
    places, anchors = head.priors(cells)
    pixels = math.prod(head.size)
    kind = head.section.iou_loss
    if kind == "mse":
        offsets = _centres(truth) / truth.new_tensor(head.stride) - places
        shifts = (head.offsets(logits) - offsets, logits[:, 2:4] - (_sides(truth) / anchors).log())
        return (2 - area(truth) / pixels) * torch.cat(shifts, 1).square().sum(1) / 2
    # Darknet steps along the gradient for a box measured in images, not in anchors. This weight
    # gives width and height a step of that size, which is what `iou_normalizer` was tuned for.
    weight = (pixels / anchors.prod(1)).sqrt()
    return weight * overlap_loss(head.boxes(logits, cells), truth, kind)


def overlap_loss(boxes: Tensor, truth: Tensor, kind: str) -> Tensor:
    """1 - IoU, GIoU (Rezatofighi et al. 2019), DIoU or CIoU (Zheng et al. 2020), pair by pair."""
    loss = 1 - iou(boxes, truth)
    hull = torch.maximum(boxes, truth)[:, 2:] - torch.minimum(boxes, truth)[:, :2]
    if kind == "iou":
        return loss
    if kind == "giou":
        union = area(boxes) + area(truth) - intersection(boxes, truth)
        return loss + 1 - union / hull.prod(1)
    distance = (_centres(boxes) - _centres(truth)).square().sum(1) / hull.square().sum(1)
    if kind == "diou":
        return loss + distance
    ours, theirs = (torch.atan2(*_sides(part).clamp(min=TINY).unbind(1)) for part in (boxes, truth))
    aspect = (2 / math.pi * (ours - theirs)).square()
    return loss + distance + aspect * (aspect / (loss + aspect).clamp(min=TINY)).detach()


def _centres(boxes: Tensor) -> Tensor:
    return (boxes[:, :2] + boxes[:, 2:]) / 2


def _sides(boxes: Tensor) -> Tensor:
    return boxes[:, 2:] - boxes[:, :2]
