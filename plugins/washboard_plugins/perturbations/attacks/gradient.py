"""Attacks that follow the gradient of the task's loss."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations.attacks.calibrated import Calibrated, Headroom


class GradientAttack(Calibrated):
    """An attack that needs gradients, from the model itself or from a surrogate."""

    adversarial = True

    surrogate: wb.ModelSpec | None = Field(
        None, description="A torch model to attack instead; its images then go to the real one."
    )

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        if not self.surrogate and not subject.network.differentiable:
            raise wb.InputError(
                f"{self.name} needs gradients, which a model of type {subject.model.name} does "
                f"not give. Transfer the attack from a torch model, with {{type: {self.name}, "
                "surrogate: {type: torch, ...}}, or use `auto` or `square`, which can do with "
                "queries alone."
            )

    @contextmanager
    def running(self, subject: wb.Subject, samples: wb.Samples) -> Iterator[None]:
        if not self.surrogate:
            yield
            return
        with tools.located(f"the surrogate of {self.name}"):
            surrogate = self.surrogate.load(subject.task, subject.network.device)
            surrogate.task.check(labelled=False)
            if not surrogate.network.differentiable:
                raise wb.InputError("it gives no gradients either. Name a torch model.")
            if surrogate.memory:
                raise wb.InputError("it would never see a clip. Remove `history` and `stateful`.")
        surrogate = replace(surrogate, batch_size=subject.batch_size)
        self._loaded["surrogate"] = surrogate
        try:
            with surrogate.network.running():
                yield
        finally:
            self._loaded.clear()

    def attacked(self, subject: wb.Subject) -> wb.Subject:
        return self._loaded["surrogate"] if self.surrogate else subject

    @cached_property
    def _loaded(self) -> dict[str, wb.Subject]:
        return {}


class Fgsm(GradientAttack):
    """One step of epsilon, in units of 1/255, along the sign of the loss's gradient."""

    name = "fgsm"

    def changes(
        self, headrooms: Sequence[Headroom], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        from washboard_plugins.perturbations.attacks._ascent import gradient_signs
        from washboard_plugins.perturbations.attacks._objective import batches

        for objective, _ in batches(self.attacked(subject), headrooms, [0], self.name):
            for signs in gradient_signs(objective):
                yield from (signs * np.float32(epsilon) for epsilon in epsilons)


class Pgd(GradientAttack):
    """Projected gradient ascent from a random start, within epsilon, in units of 1/255."""

    name = "pgd"
    outdoes: ClassVar[tuple[str, ...]] = ("fgsm", "square")
    advice: ClassVar[str] = "Try more `steps` or `restarts`, another `step_size`, or `auto`."

    steps: PositiveInt = 40
    step_size: PositiveFloat = Field(2, description="In units of 1/255, in the same norm.")
    restarts: PositiveInt = Field(1, description="How many random starts; the worst is kept.")
    norm: Literal["max", "l2"] = Field(
        "max", description="Under l2, epsilon bounds the RMS change."
    )
    keep: Literal["worst", "last"] = Field("worst", description="Which step's image to keep.")
    loss: Literal["task", "segpgd"] = Field(
        "task", description="segpgd favours the pixels that a segmenter still gets right."
    )

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        super().check(subject, samples)
        if self.loss == "segpgd" and not hasattr(subject.task, "pixel_losses"):
            raise wb.InputError(
                f"`loss: segpgd` is for segmentation, not {subject.task.name}. Remove it."
            )

    def changes(
        self, headrooms: Sequence[Headroom], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        from washboard_plugins.perturbations.attacks._ascent import ascend
        from washboard_plugins.perturbations.attacks._objective import batches

        for objective, sizes in batches(self.attacked(subject), headrooms, epsilons, self.name):
            yield from ascend(objective, sizes, self)
