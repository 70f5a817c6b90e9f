"""What an attack wants of a classifier."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._goal import Goal, are_probabilities, logits_of

_PLACES = (1, 5)  # those that top1 and top5 count
_ROUNDING = 1e-4  # of the scores' spread: a break by less might not survive another batch size


class OutOfTheTop(Goal):
    """Put `places` rivals ahead of the right class.

    Every loss here is a difference of scores, so it keeps its gradient however large they are.
    """

    all_or_none = True

    def __init__(self, task: Any, label: Any, clean: Any, places: int):
        super().__init__(task, label)
        self.places, self._probabilities = places, False
        scores = self._scores(clean)
        self._probabilities = are_probabilities(scores, 1)
        self._right, self._rivals = (
            torch.from_numpy(mask).to(scores.device).nonzero().ravel()
            for mask in task.contest(label, scores.shape[1])
        )
        self.clean_margins = self.margins(clean)[0].detach()
        finite = self.clean_margins.nan_to_num(0, 0, 0)
        self.enough = _ROUNDING * float(finite.abs().max()) if len(finite) else 0

    @classmethod
    def for_sample(cls, task: Any, label: Any, clean: Any, views: Sequence[wb.View]) -> list[Goal]:
        task.loss(clean, [label] * len(views), views)  # it refuses an output of the wrong shape
        goals = [cls(task, label, clean, places) for places in _PLACES]
        return [goal for goal in goals if goal.places <= len(goal.clean_margins)]

    def margins(self, output: Any) -> Tensor:
        """Return how far each rival is ahead of the right class, as (N, rivals)."""
        scores = self._scores(output)
        right = scores.index_select(1, self._right).amax(1, keepdim=True)
        return scores.index_select(1, self._rivals) - right

    def loss(self, output: Any, labels: Sequence[Any], views: Sequence[wb.View]) -> Tensor:
        """Return a loss that, for one place, rises and falls with the cross-entropy."""
        ranked = self.margins(output).sort(1, descending=True).values
        return ranked[:, self.places - 1 :].logsumexp(1)

    def harm(self, output: Any, views: Sequence[wb.View]) -> Tensor:
        return self.margins(output).topk(self.places).values[:, -1]

    def is_met(self, record: wb.Record) -> bool:
        return bool(record["rank"] > self.places)

    def _scores(self, output: Any) -> Tensor:
        scores = self.task.model.scores(output, 2).float().flatten(1)
        return logits_of(scores) if self._probabilities else scores
