"""One sample at one epsilon, as the members of an ensemble see it."""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.perturbations.attacks._apgd import apgd
from washboard_plugins.perturbations.attacks._caller import Caller, Loss
from washboard_plugins.perturbations.attacks._goal import Goal
from washboard_plugins.perturbations.attacks._regions import Box
from washboard_plugins.perturbations.attacks._rounding import ThroughRounding
from washboard_plugins.perturbations.attacks.member import Attack


@dataclass(frozen=True)
class Victim:
    """A sample and the model, whatever the epsilon."""

    scene: wb.Scene
    label: Any
    input: wb.Input
    caller: Caller
    scored_task: wb.Task
    """The run's task. Under a surrogate, the caller's has other keys."""
    whole_levels: bool
    """Whether a change is rounded to 8 bits before the model sees it."""
    predict: Callable[[wb.Array | None], Any]
    """Gives the prediction that the run would record for a change."""


class _Broken(Exception):
    """Ends a member's attack."""


class Search:
    """Takes changes to the model, and remembers the worst.

    A change is an HxWx3 tensor, to be added to the camera's RGB image, where 1 is the full range.
    A batch only ever holds changes to this one sample, so no other can affect its result.
    """

    rng: wb.Rng
    """The running member's own random numbers."""

    def __init__(self, victim: Victim, goal: Goal, region: Box, clean_harm: float):
        self.scene, self.label, self.view = victim.scene, victim.label, victim.input.view
        self.task, self.goal, self.region = victim.caller.subject.task, goal, region
        self.low, self.high, self.epsilon = region.low, region.high, region.epsilon
        self.clean_harm = self.harm = clean_harm
        self.worst = torch.zeros_like(region.low)
        self.finder: str | None = None
        """The member that found the worst change."""
        self.had_gradient = False
        self._victim, self._member, self._through_rounding = victim, "", False
        self._rngs: dict[str, wb.Rng] = {}
        self.broken = self._confirmed()

    @property
    def progress(self) -> float:
        """The share of the way from clean to broken that has been gone. 0 if there is no end."""
        way = self.goal.enough - self.clean_harm
        return (self.harm - self.clean_harm) / way if way > 0 else 1

    def run(self, member: Attack) -> None:
        if self.broken:
            return
        self._member = member.name
        # A member that is listed twice goes on in its stream, and so makes a new attempt.
        self.rng = self._rngs.setdefault(member.name, self.scene.rng(f"attack {member.name}"))
        with suppress(_Broken):
            member.attack(self)

    def clean_prediction(self) -> Any:
        return self._victim.predict(None)

    def query(self, changes: Tensor | wb.Array) -> Tensor:
        """Return the harm that each of a stack of changes does. It takes no gradient."""
        changes = torch.as_tensor(changes).to(self.low, copy=True).detach()
        changes = self._as_seen(self.region.project(changes))
        count = len(changes)
        harms = self._victim.caller.losses(
            [self._victim.input] * count,
            changes,
            [self.label] * count,
            lambda output, _, views: self.goal.harm(output, views),
        )
        return self._note(harms, changes)

    def climb(
        self, loss: Loss, targets: Sequence[Any], steps: int, starts: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """Run APGD on `loss` for each target. Return each one's highest loss, and its change.

        `loss(output, targets, views)` is like `Task.loss`. By default the starts are random.
        """
        if starts is None:
            starts = torch.stack([self.region.start(self.rng) for _ in targets])
        starts = self.region.project(starts.to(self.low, copy=True).detach())

        def loss_and_harm(output: Any, some: Sequence[Any], views: Sequence[wb.View]) -> Tensor:
            losses = loss(output, some, views)
            with torch.no_grad():
                harms = self.goal.harm(output, views)
            return torch.stack([losses, harms.to(losses)], 1)

        def slope(changes: Tensor) -> tuple[Tensor, Tensor]:
            changes = self._as_seen(changes)
            values, gradients = self._gradients(changes, targets, loss_and_harm)
            self._note(values[:, 1], changes)
            return values[:, 0], gradients

        return apgd(slope, self.region, starts, steps)

    def _gradients(
        self, changes: Tensor, targets: Sequence[Any], loss: Loss
    ) -> tuple[Tensor, Tensor]:
        inputs = [self._victim.input] * len(changes)
        with ThroughRounding() if self._through_rounding else nullcontext():
            values, gradients = self._victim.caller.gradients(inputs, changes, targets, loss)
        gradients = gradients.nan_to_num(0, 0, 0)
        self.had_gradient = self.had_gradient or bool(gradients.any())
        if self.had_gradient or self._through_rounding:
            return values, gradients
        self._through_rounding = True
        return self._gradients(changes, targets, loss)

    def _as_seen(self, changes: Tensor) -> Tensor:
        if not self._victim.whole_levels:
            return changes
        # Rounding towards 0 stays within epsilon. The factor keeps 7.9999 levels from becoming 7.
        return (changes * (255 * (1 + 1e-6))).trunc_().div_(255)

    def _note(self, harms: Tensor, changes: Tensor) -> Tensor:
        harms = harms.nan_to_num(math.inf, math.inf)  # an answer that is not finite is wrong
        harm, row = harms.max(0)
        if harm > self.harm:
            self.harm, self.worst, self.finder = float(harm), changes[row].clone(), self._member
            self.broken = self._confirmed()
            if self.broken:
                raise _Broken
        return harms

    def _confirmed(self) -> bool:
        """Check a break as the run will score it, perhaps in another precision or model."""
        if self.harm < self.goal.enough:
            return False
        prediction = self._victim.predict(self.worst.cpu().numpy())
        return self.goal.is_met(self._victim.scored_task.record(prediction, self.label))
