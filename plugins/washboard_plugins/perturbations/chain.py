"""Perturbations one after another."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Self, cast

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
    def _steps_fit_together(self) -> Self:
        for step in self.steps[1:]:
            if step.perturbation.replaces_image:
                raise ValueError(
                    f"{step.perturbation.name} replaces the image. Put that step first"
                )
        if self.needs_clip and self.adversarial:
            raise ValueError(
                "an attack cannot share a chain with a condition on clips, which is applied "
                "before the model sees any frame. Put them in separate conditions"
            )
        return self

    @property
    def needs_clip(self) -> bool:
        return any(step.perturbation.needs_clip for step in self.steps)

    @property
    def adversarial(self) -> bool:  # type: ignore[override]
        return any(step.perturbation.adversarial for step in self.steps)

    @property
    def reads_other_samples(self) -> bool:
        return any(step.perturbation.reads_other_samples for step in self.steps)

    @property
    def replaces_image(self) -> bool:  # type: ignore[override]
        return self.steps[0].perturbation.replaces_image

    def describe(self, strength: float) -> str:
        steps = enumerate(self.steps, 1)
        parts = (
            f"({number}) {step.perturbation.describe(step.strength)}" for number, step in steps
        )
        return f"In turn: {' '.join(parts)}"

    def check_samples(self, samples: wb.Samples) -> None:
        for step in self.steps:
            step.perturbation.check_samples(samples)

    def check_strength(self, strength: float, samples: wb.Samples) -> None:
        for step in self.steps:
            step.perturbation.check_strength(step.strength, samples)

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        for step in self.steps:
            step.perturbation.check(subject, samples)

    @contextmanager
    def running(self, subject: wb.Subject, samples: wb.Samples) -> Iterator[None]:
        with ExitStack() as stack:
            for step in self.steps:
                stack.enter_context(step.perturbation.running(subject, samples))
            yield

    def files(self) -> Mapping[str, bytes]:
        return ChainMap(*(dict(step.perturbation.files()) for step in self.steps))

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        current = scenes
        for step, repeat in self._steps_and_repeats():
            current = _applied(step, repeat, current, subject)
        return (scene for scene in current for _ in strengths)

    def perturb_clip(self, scenes: Iterator[wb.Scene], strength: float) -> Iterator[wb.Scene]:
        for step, repeat in self._steps_and_repeats():
            if step.perturbation.needs_clip:
                scenes = step.perturbation.perturb_clip(scenes, step.strength)
            else:
                scenes = _frame_by_frame(step, repeat, scenes)
        return scenes

    def _steps_and_repeats(self) -> Iterator[tuple[wb.PerturbationAt, int]]:
        """Each step, and how often its perturbation has come before."""
        names = [step.perturbation.name for step in self.steps]
        for index, step in enumerate(self.steps):
            yield step, names[:index].count(names[index])


def _applied(
    step: wb.PerturbationAt, repeat: int, scenes: Sequence[wb.Scene], subject: wb.Subject
) -> list[wb.Scene]:
    # A perturbation that comes twice draws new random numbers the second time.
    given = [replace(scene, draw=scene.draw + repeat) for scene in scenes]
    made = step.perturbation.perturb(given, [step.strength], subject)
    return [replace(scene, draw=scene.draw - repeat) for scene in made]


def _frame_by_frame(
    step: wb.PerturbationAt, repeat: int, scenes: Iterator[wb.Scene]
) -> Iterator[wb.Scene]:
    no_model = cast(wb.Subject, None)  # a clip is perturbed before the model sees any of it
    for scene in scenes:
        yield from _applied(step, repeat, [scene], no_model)
