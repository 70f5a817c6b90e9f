"""What an attack wants of a detector."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._goal import Goal
from washboard_plugins.tasks.detection.output import KEYS, per_image

_THRESHOLDS = 10  # of IoU, each a bit of a record's `matched`
_FALSE_BOXES = 0.1  # what an image full of sure false boxes weighs against its own AP
_FULL_IMAGE = 100  # detections


class NothingFound(Goal):
    """Lower what one image adds to the dataset's average precision."""

    enough = 0

    def harm(self, output: Any, views: Sequence[wb.View]) -> Tensor:
        found = [
            {key: torch.as_tensor(image[key]).detach().cpu().numpy() for key in KEYS}
            for image in per_image(output, len(views))
        ]
        records = [self.task.record(image, self.label) for image in self.task.decode(found, views)]
        return torch.tensor([0 if self.is_met(record) else -_worth(record) for record in records])

    def is_met(self, record: wb.Record) -> bool:
        return bool(record["invalid"] or (len(record["objects"]) and not record["matched"].any()))


def _worth(record: wb.Record) -> float:
    """Return a positive stand-in for an image's part in mAP, which has no value for one image.

    A hit's precision counts the false boxes of its class that rank above it here. Half of it also
    counts a guess at those of other images, which grows as its score falls. False boxes here harm
    those images in turn.
    """
    scores, classes = record["scores"].clip(1e-6, 1), record["classes"]
    hit = (record["matched"] & 1) > 0  # the lowest bit is for an IoU of 0.5
    false = ~hit & ((record["excused"] & 1) == 0)
    tightness = np.bitwise_count(record["matched"]) / _THRESHOLDS
    precisions = []
    for name, count in zip(*np.unique(record["objects"], return_counts=True), strict=True):
        own = classes == name
        hits = np.cumsum(hit[own])
        boxes = (hits + np.cumsum(false[own])).clip(min=1)
        elsewhere = (1 - scores[own]) / scores[own]
        precision = (hits / boxes + hits / (boxes + elsewhere)) / 2
        precisions.append((precision * hit[own] * (1 + tightness[own]) / 2).sum() / count)
    clutter = scores[false].sum() / (scores[false].sum() + _FULL_IMAGE / 2)
    return float(np.mean(precisions or [0]) + _FALSE_BOXES * (1 - clutter))
