"""FGSM (Goodfellow et al., ICLR 2015) and PGD (Madry et al., ICLR 2018)."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._caller import Loss
from washboard_plugins.perturbations.attacks._objective import Objective
from washboard_plugins.perturbations.attacks._regions import REGIONS, uniform

if TYPE_CHECKING:
    from washboard_plugins.perturbations.attacks.gradient import Pgd

_NO_LOSS = 1e-8


def gradient_signs(objective: Objective) -> Iterator[wb.Array]:
    """Return the sign of each scene's gradient, where that of 0 is +1."""
    tensor = objective.caller.tensor
    changes = [tensor(np.zeros_like(headroom.low)) for headroom in objective.headrooms]
    losses, gradients = objective.gradients(changes)
    # A prediction that equals its label, as it does without labels, lies at the loss's minimum.
    # The gradient there is zero or rounding error, so it is taken a grey level away.
    at_minimum = (losses < _NO_LOSS).nonzero().ravel().tolist()
    if at_minimum:
        rngs = objective.rngs()
        for i in at_minimum:
            changes[i] = tensor(uniform(rngs[i], changes[i].shape) / 255)
        _, gradients = objective.gradients(changes)
    objective.require_slope(gradients)
    return (((gradient >= 0).float() * 2 - 1).cpu().numpy() for gradient in gradients)


def ascend(objective: Objective, epsilons: Sequence[float], pgd: "Pgd") -> list[wb.Array]:
    """Return the change that PGD finds for each scene."""
    tensor = objective.caller.tensor
    regions = [
        REGIONS[pgd.norm](tensor(headroom.low), tensor(headroom.high), epsilon)
        for headroom, epsilon in zip(objective.headrooms, epsilons, strict=True)
    ]
    worst: dict[int, tuple[float, Tensor]] = {}

    def consider(losses: Tensor, changes: Sequence[Tensor]) -> None:
        for i, loss in enumerate(losses.nan_to_num(torch.inf).tolist()):
            if i not in worst or loss >= worst[i][0]:
                worst[i] = loss, changes[i]

    def loss_at(step: int) -> Loss | None:
        if pgd.loss == "task":
            return None
        return partial(_segpgd, objective.caller.subject.task, step / (2 * pgd.steps))

    rngs = objective.rngs()
    for restart in range(pgd.restarts):
        changes = [region.start(rng) for region, rng in zip(regions, rngs, strict=True)]
        for step in range(pgd.steps):
            losses, gradients = objective.gradients(changes, loss_at(step))
            if restart == step == 0:  # later, it may mean that nothing is left to lose
                objective.require_slope(gradients)
            if pgd.keep == "worst":
                consider(losses, changes)
            changes = [
                region.step(change, gradient, pgd.step_size / 255)
                for region, change, gradient in zip(regions, changes, gradients, strict=True)
            ]
        consider(objective.losses(changes, loss_at(pgd.steps)), changes)
    return [change.cpu().numpy() for _, change in worst.values()]


def _segpgd(
    task: Any, balance: float, output: Any, labels: Sequence[Any], views: Sequence[wb.View]
) -> Tensor:
    """SegPGD (Gu et al., ECCV 2022): wrong pixels weigh `balance`, and right ones the rest.

    That changes with each step, so the value is the share of wrong pixels, which can be compared.
    """
    values = []
    for losses, target, scores in task.pixel_losses(output, labels, views):
        wrong = (scores.max(0).indices != target) & (target >= 0)
        if wrong.sum() == (target >= 0).sum():
            weighted = losses.mean()  # else the first step would have no pixel to push
        else:
            weighted = (losses * torch.where(wrong, balance, 1 - balance)).mean()
        values.append(weighted - weighted.detach() + wrong.float().mean())
    return torch.stack(values)
