"""A batch of scenes as the function that an attack climbs."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks.calibrated import Room

_INPUT_PIXELS = 2_000_000  # in one batch on a GPU
_FRAME_PIXELS = 8_000_000  # an attack holds several float copies of each frame

Loss = Callable[[Any, Sequence[Any], Sequence[wb.View]], Tensor]


@dataclass(frozen=True, eq=False)
class Objective:
    subject: wb.Subject
    attack: str
    rooms: Sequence[Room]
    inputs: Sequence[wb.Input]
    labels: Sequence[Any]

    def tensor(self, array: wb.Array) -> Tensor:
        device = self.subject.network.device if self.subject.network.differentiable else "cpu"
        return torch.from_numpy(array).to(device)

    def rngs(self) -> list[wb.Rng]:
        return [room.scene.rng(self.attack) for room in self.rooms]

    @torch.no_grad()
    def losses(self, changes: Sequence[Tensor], loss: Loss | None = None) -> Tensor:
        return self.subject.loss(self.inputs, changes, self.labels, loss)

    def gradients(
        self, changes: Sequence[Tensor], loss: Loss | None = None
    ) -> tuple[Tensor, Sequence[Tensor]]:
        """Each scene's loss, and its gradient. The model's own `grad` fields are not touched."""
        leaves = [change.detach().requires_grad_() for change in changes]
        with torch.enable_grad():
            losses = self.subject.loss(self.inputs, leaves, self.labels, loss)
            if not losses.requires_grad:
                return losses, list(map(torch.zeros_like, leaves))
            gradients = torch.autograd.grad(losses.sum(), leaves, materialize_grads=True)
        for room, gradient in zip(self.rooms, gradients, strict=True):
            if not gradient.sum().isfinite():
                raise wb.InputError(
                    f"the gradient for sample {room.scene.id} is not finite. Look "
                    "in the model for a division, root or logarithm at 0, or half precision."
                )
        return losses.detach(), gradients

    def require_slope(self, gradients: Sequence[Tensor]) -> None:
        """A zero gradient leaves the image harmless, which would pass for robustness."""
        task = self.subject.task
        rows = zip(self.rooms, self.inputs, self.labels, gradients, strict=True)
        for room, prepared, label, gradient in rows:
            if gradient.any() or not task.at_stake(self.subject.predict([prepared])[0], label):
                continue
            raise wb.InputError(
                f"the gradient for sample {room.scene.id} is all zero, so the "
                "attack would prove nothing. The model may round, threshold or detach its input, "
                "run under no_grad, or saturate its output. Have it return raw scores, attack a "
                "`surrogate`, or use `square`, which needs no gradient."
            )


def batches(
    subject: wb.Subject, rooms: Sequence[Room], epsilons: Sequence[float], attack: str
) -> Iterator[tuple[Objective, list[float]]]:
    """Every scene at every epsilon, in order, in batches of a size that suits the device.

    A CPU takes one at a time. That costs it a few percent, and a batch's size changes the rounding,
    which flips signs and would make an image's attack depend on its neighbours.
    """
    alone = subject.network.device == "cpu" and not subject.network.fixed_batch
    jobs: list[tuple[Room, wb.Input, Any, float]] = []
    filled = 0.0

    def batch() -> tuple[Objective, list[float]]:
        members, inputs, labels, sizes = zip(*jobs, strict=True)
        return Objective(subject, attack, members, inputs, labels), list(sizes)

    for room in rooms:
        prepared = subject.prepare(room.scene)
        label = subject.task.follow(room.scene.label, room.scene.warps)
        view = prepared.view
        share = max(math.prod(view.size) / _INPUT_PIXELS, math.prod(view.frame) / _FRAME_PIXELS)
        for epsilon in epsilons:
            if jobs and (alone or filled + share > 1):
                yield batch()
                jobs, filled = [], 0
            jobs.append((room, prepared, label, epsilon))
            filled += share
    if jobs:
        yield batch()
