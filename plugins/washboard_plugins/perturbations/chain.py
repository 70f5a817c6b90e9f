"""Perturbations one after another."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

import washboard as wb


class Chain(wb.Perturbation):
    """Several conditions in turn, such as fog and then an attack."""

    name = "chain"
    levels = (1,)
    levels_only = True
    chains = True

    steps: tuple[wb.Step, ...] = Field(
        min_length=1, description="Conditions, each as fog/3, fgsm@2 or a mapping with one level."
    )

    @model_validator(mode="after")
    def _no_step_is_lost(self) -> Self:
        for step in self.steps[1:]:
            if step.perturbation.replaces_image:
                raise ValueError(
                    f"{step.perturbation.name} replaces the image. Put that step first"
                )
        return self

    @property
    def replaces_image(self) -> bool:  # type: ignore[override]
        return self.steps[0].perturbation.replaces_image

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        for step in self.steps:
            step.perturbation.check(subject, samples)

    @contextmanager
    def running(self, subject: wb.Subject, samples: wb.Samples) -> Iterator[None]:
        with ExitStack() as stack:
            for step in self.steps:
                stack.enter_context(step.perturbation.running(subject, samples))
            yield

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        current, seen = list(scenes), Counter[str]()
        for step in self.steps:
            # A perturbation that comes twice draws new random numbers the second time.
            repeat, pairs = seen[step.perturbation.name], zip(current, scenes, strict=True)
            current = [replace(scene, draw=given.draw + repeat) for scene, given in pairs]
            current = list(step.perturbation.perturb(current, [step.strength], subject))
            seen[step.perturbation.name] += 1
        return (scene for scene in current for _ in strengths)
