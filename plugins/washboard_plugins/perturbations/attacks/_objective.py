"""A batch of scenes as the function that FGSM, PGD and Square climb."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._caller import (
    Caller,
    Loss,
    no_gradient_error,
    share_of_batch,
)
from washboard_plugins.perturbations.attacks.calibrated import Headroom


@dataclass(frozen=True, eq=False)
class Objective:
    caller: Caller
    attack: str
    headrooms: Sequence[Headroom]
    inputs: Sequence[wb.Input]
    labels: Sequence[Any]

    def rngs(self) -> list[wb.Rng]:
        return [headroom.scene.rng(self.attack) for headroom in self.headrooms]

    def losses(self, changes: Sequence[Tensor], loss: Loss | None = None) -> Tensor:
        return self.caller.losses(self.inputs, changes, self.labels, loss)

    def gradients(
        self, changes: Sequence[Tensor], loss: Loss | None = None
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Return each scene's loss, and its gradient."""
        losses, gradients = self.caller.gradients(self.inputs, changes, self.labels, loss)
        for headroom, gradient in zip(self.headrooms, gradients, strict=True):
            if not gradient.sum().isfinite():
                raise wb.InputError(
                    f"the gradient for sample {headroom.scene.id} is not finite. Look "
                    "in the model for a division, root or logarithm at 0, or half precision."
                )
        return losses, gradients

    def require_slope(self, gradients: Sequence[Tensor]) -> None:
        """Refuse a zero gradient: it leaves the image harmless, which would pass for robustness."""
        subject = self.caller.subject
        rows = zip(self.headrooms, self.inputs, self.labels, gradients, strict=True)
        for headroom, prepared, label, gradient in rows:
            if not gradient.any() and subject.task.at_stake(subject.predict([prepared])[0], label):
                raise no_gradient_error(headroom.scene.id)


def batches(
    subject: wb.Subject, headrooms: Sequence[Headroom], epsilons: Sequence[float], attack: str
) -> Iterator[tuple[Objective, list[float]]]:
    """Yield every scene at every epsilon, in order, in batches of a size that suits the device.

    A CPU takes one at a time, because a batch's size changes the rounding, which flips signs and
    would make an image's attack depend on its neighbours.
    """
    alone = subject.network.device == "cpu" and not subject.network.fixed_batch
    most = 1 if alone else subject.batch_size or math.inf
    jobs: list[tuple[Headroom, wb.Input, Any, float]] = []
    filled = 0.0

    def batch() -> tuple[Objective, list[float]]:
        members, inputs, labels, sizes = zip(*jobs, strict=True)
        caller = Caller(subject, inputs[0].view)
        return Objective(caller, attack, members, inputs, labels), list(sizes)

    for headroom in headrooms:
        prepared = subject.prepare(headroom.scene)
        label = subject.task.follow(headroom.scene.label, headroom.scene.warps)
        share = share_of_batch(subject, prepared.view)
        for epsilon in epsilons:
            if jobs and (len(jobs) >= most or filled + share > 1):
                yield batch()
                jobs, filled = [], 0
            jobs.append((headroom, prepared, label, epsilon))
            filled += share
    if jobs:
        yield batch()
