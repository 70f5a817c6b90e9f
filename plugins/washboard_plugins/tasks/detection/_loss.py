"""Box overlap in torch, and a loss for detectors that bring none of their own."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Objects
from washboard_plugins.tasks.detection.output import KEYS

TINY = 1e-9


def area(boxes: Tensor) -> Tensor:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def intersection(ours: Tensor, theirs: Tensor) -> Tensor:
    start = torch.maximum(ours[..., :2], theirs[..., :2])
    shared = (torch.minimum(ours[..., 2:], theirs[..., 2:]) - start).clamp(min=0)
    return shared[..., 0] * shared[..., 1]


def iou(ours: Tensor, theirs: Tensor) -> Tensor:
    shared = intersection(ours, theirs)
    return shared / (area(ours) + area(theirs) - shared).clamp(min=TINY)


def mostly_inside(boxes: Tensor, regions: Tensor) -> Tensor:
    """(K, R): whether each region would excuse each box."""
    return intersection(boxes[:, None], regions) > area(boxes)[:, None] / 2


def detections_loss(found: Mapping[str, Any], target: Objects) -> Tensor:
    """Each object's shortfall of score x IoU from 1, plus the squared score of each false box."""
    boxes, scores, labels = (torch.as_tensor(found[key]) for key in KEYS)
    boxes, scores = boxes.float().reshape(-1, 4), scores.float()
    truth = boxes.new_tensor(target.boxes)
    classes = torch.tensor(target.classes, device=boxes.device)
    ignored = torch.tensor(target.ignored, device=boxes.device)

    alike = (labels[:, None] == classes) | (classes == ANY_CLASS)
    overlap = (iou(boxes[:, None], truth) * alike)[:, ~ignored]
    quality = torch.nn.functional.pad(scores[:, None] * overlap, (0, 0, 0, 1))  # there may be none
    excused = (mostly_inside(boxes, truth) & alike)[:, ignored].any(1) | (overlap >= 0.5).any(1)
    return (1 - quality.amax(0)).sum() + scores[~excused].square().sum()
