"""What an attack wants of a segmenter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

import washboard as wb
from washboard_plugins.perturbations.attacks._goal import Goal, are_probabilities, logits_of

_USUAL_LEAD = 4  # of a pixel's best logit over its second, in a trained segmenter
_TIE_BREAK = 1e-3


@dataclass(frozen=True)
class Pixels:
    """One image's pixels, flat. An ignored one has a loss of 0, and is never right."""

    losses: Tensor
    """The cross-entropy."""
    labels: Tensor
    answers: Tensor
    right: Tensor

    def counts(self, ids: Tensor, weights: Tensor) -> Tensor:
        """Return, for each id from 0, the sum of the weights of the pixels that hold it."""
        classes = int(max(self.labels.max(), self.answers.max())) + 1
        sums = torch.zeros(classes, device=ids.device)
        return sums.index_add_(0, ids.clamp(min=0), weights.float())


class NoPixelRight(Goal):
    """Lower the pixel accuracy and the labelled classes' IoU alike.

    Scores are first brought to a usual scale, so that no loss saturates where they are huge.
    """

    enough = 0

    def __init__(self, task: Any, label: Any, clean: Any, views: Sequence[wb.View]):
        super().__init__(task, label)
        (_, _, scores), *_ = task.pixel_losses(clean, [label] * len(views), views)
        self._probabilities = are_probabilities(
            scores.clamp(min=0) if scores.isinf().any() else scores, 0
        )
        best, second = self._logits(scores).topk(2, dim=0).values
        lead = float((best - second).median())
        self._gain = _USUAL_LEAD / lead if 0 < lead < torch.inf else 1
        self._latest: tuple[Any, list[Pixels]] = None, []

    @classmethod
    def for_sample(cls, task: Any, label: Any, clean: Any, views: Sequence[wb.View]) -> list[Goal]:
        return [cls(task, label, clean, views)]

    def pixels(self, output: Any, views: Sequence[wb.View]) -> list[Pixels]:
        """Return each image's pixels. The loss and the harm of one output share this work."""
        if self._latest[0] is not output:
            maps = self.task.pixel_losses(output, [self.label] * len(views), views)
            self._latest = output, [self._read(scores, labels) for _, labels, scores in maps]
        return self._latest[1]

    def loss(self, output: Any, labels: Sequence[Any], views: Sequence[wb.View]) -> Tensor:
        return torch.stack([image.losses.mean() for image in self.pixels(output, views)])

    def harm(self, output: Any, views: Sequence[wb.View]) -> Tensor:
        return torch.stack([_harm(image) for image in self.pixels(output, views)])

    def is_met(self, record: wb.Record) -> bool:
        return not record["hits"].any()

    def _logits(self, scores: Tensor) -> Tensor:
        return logits_of(scores) if self._probabilities else scores

    def _read(self, scores: Tensor, labels: Tensor) -> Pixels:
        logits, labels = (self._logits(scores) * self._gain).flatten(1), labels.flatten()
        losses = functional.cross_entropy(
            logits[None], labels[None], ignore_index=-1, reduction="none"
        )
        answers = logits.detach().max(0).indices
        return Pixels(losses[0], labels, answers, answers == labels)


def _harm(image: Pixels) -> Tensor:
    scored = image.labels >= 0
    hits, labelled = image.counts(image.labels, image.right), image.counts(image.labels, scored)
    if not hits.any():
        return hits.sum()
    unions = labelled + image.counts(image.answers, scored) - hits
    overlap = (hits / unions)[labelled > 0].mean()
    # Where few pixels change their class, this still tells a search which way is worse.
    sureness = (-image.losses.detach()).exp().mean()
    return -(hits.sum() / labelled.sum() + overlap) / 2 - _TIE_BREAK * sureness
