"""What a search wants of one sample."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import washboard as wb


class Goal:
    """Raise the task's loss as far as it goes. A task that knows when to stop has a subclass."""

    enough = math.inf
    """The harm from which the sample may be broken."""
    all_or_none = False
    """Whether harm that falls short of that leaves the score as it was."""

    def __init__(self, task: Any, label: Any):
        self.task, self.label = task, label

    @classmethod
    def for_sample(
        cls, task: Any, label: Any, clean: Any, views: Sequence[wb.View]
    ) -> list["Goal"]:
        """Return the goals for a sample with this clean output, in the order to pursue them."""
        return [cls(task, label)]

    def loss(self, output: Any, labels: Sequence[Any], views: Sequence[wb.View]) -> Tensor:
        """Return the task's loss, in a form whose gradient does not vanish."""
        return self.task.loss(output, labels, views)

    def harm(self, output: Any, views: Sequence[wb.View]) -> Tensor:
        """Return how badly each image of a batch fares. Changes are compared by this."""
        return self.task.loss(output, [self.label] * len(views), views)

    def is_met(self, record: wb.Record) -> bool:
        """Return whether a record shows that the sample is broken."""
        return bool(record.get("invalid"))


def are_probabilities(scores: Tensor, axis: int) -> bool:
    return bool((scores >= 0).all() and ((scores.sum(axis) - 1).abs() < 1e-3).all())


def logits_of(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=torch.finfo(probabilities.dtype).tiny).log()
