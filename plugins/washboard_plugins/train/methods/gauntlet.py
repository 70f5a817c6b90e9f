"""The default method: every example gets a perturbation of its own, drawn by how much it hurts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

import washboard as wb
from washboard_plugins.train.method import KEEP, ROUNDS, Candidate, Course, Example, Lesson, Method
from washboard_plugins.train.methods._surprises import surprise

if TYPE_CHECKING:
    from torch import Tensor

_CLEAN_SHARE, _STILL_SHARE = 0.08, 0.25
_BETWEEN_LEVELS = 4  # a grid, since some perturbations work out a table for each strength
_SMOOTHED_ROUNDS = 2
_LONGEST_CHAIN = 3


class Gauntlet(Method):
    """Fresh perturbations and random chains of them, more often where they hurt. The default."""

    name = "gauntlet"
    recommended = True

    keep: Literal["best", "last"] = Field("best", description=KEEP)
    rounds: PositiveInt = Field(6, description=ROUNDS)
    focus: float = Field(
        0.6, ge=0, le=1, description="The share of draws that go by harm; the rest are even."
    )
    chains: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The chance of a second perturbation on the camera's frame, and then of a "
        "third. By default the task's.",
    )
    recolourings: NonNegativeInt = Field(
        3, description="More examples from each frame, by the basis's changes of colour."
    )
    colour_steps: int = Field(4, ge=1, description="The longest chain of such changes.")
    surprises: NonNegativeInt = Field(
        1, description="More examples from each frame, by random tones, filters and textures."
    )
    jitter: float | None = Field(
        None,
        ge=0,
        le=0.5,
        description="The largest random zoom; shifts grow with it. By default the task's.",
    )
    imitation: float | None = Field(
        None,
        ge=0,
        le=1,
        description="The share of the loss that comes from imitating the original model on the "
        "clean frame. The rest comes from the labels. By default the task's.",
    )

    @property
    def imitates(self) -> float:
        return self.imitation or 0

    @property
    def nudges(self) -> bool:
        return bool(self.jitter)

    def lesson(self, course: Course) -> Lesson:
        return replace(super().lesson(course), examples=_Draws(self, course).examples)

    def objective(self, losses: "Tensor") -> "Tensor":
        # Some images are perturbed beyond reading. Under a square root they cannot rule a batch.
        return (losses + 0.25).sqrt().mean()

    def caveat(self) -> str:
        chained = (
            "This method trains on random chains of the basis's perturbations. A scenario that "
            "chains them too, such as `combined`, is therefore no longer a new kind of input, "
            "although its own rows were never trained on."
        )
        surprising = (
            "The model was also shown random tone curves, filters and textures. They are no "
            "corruption of the suite, but some resemble blur or weather."
        )
        parts = [(chained, self.chains or self.recolourings), (surprising, self.surprises)]
        return " ".join(sentence for sentence, applies in parts if applies)


@dataclass(frozen=True)
class _Draws:
    """One round's random choices."""

    method: Gauntlet
    course: Course

    def examples(self, scene: wb.Scene, rng: wb.Rng) -> list[Example]:
        """One example that is perturbed as a test's would be, and cheap ones at the input's size."""
        method, course = self.method, self.course
        if method.jitter and rng.random() > _STILL_SHARE:
            scene = course.nudge(scene, method.jitter, rng)
        perturbed = course.perturbed(scene, self._chain(rng))
        warps = perturbed.warps[len(scene.warps) :]
        clean = course.example(_moved(scene, warps))
        # A label that has followed a warp is truer than the teacher's view of the warped frame.
        if course.teacher and (method.imitates == 1 or not warps):
            clean = replace(clean, features=course.teacher.features(clean))
        first = replace(clean, input=course.subject.prepare(perturbed))
        more = [
            self._recoloured(clean, 1, rng)
            if index % 2
            else self._recoloured(first, method.colour_steps, rng)
            for index in range(method.recolourings if self._pointwise else 0)
        ]
        if warps:  # what a warp brought in from beyond the frame stays black
            seen = clean.input.image.any(axis=2, keepdims=True)
            more = [example.showing(example.input.image * seen) for example in more]
        more += [clean.showing(surprise(clean.input.image, rng)) for _ in range(method.surprises)]
        return [first, *more]

    def _chain(self, rng: wb.Rng) -> list[wb.PerturbationAt]:
        if rng.random() < _CLEAN_SHARE:
            return []
        chain = [self._harmful(rng)]
        chance = (self.method.chains or 0) if self._spatial else 0
        while len(chain) < _LONGEST_CHAIN and rng.random() < chance:
            chain.append(self._any_of(self._spatial, rng))
        return chain

    def _harmful(self, rng: wb.Rng) -> wb.PerturbationAt:
        candidates = list(self.course.basis.values())
        candidate = candidates[rng.choice(len(candidates), p=self._chances)]
        return candidate if rng.random() < 0.5 else self._near(candidate, rng)

    def _any_of(self, candidates: list[Candidate], rng: wb.Rng) -> wb.PerturbationAt:
        return self._near(candidates[rng.integers(len(candidates))], rng)

    def _near(self, candidate: Candidate, rng: wb.Rng) -> wb.PerturbationAt:
        """A strength between this condition's and the next weaker one's."""
        plugin = candidate.perturbation
        if plugin.levels_only:
            return candidate
        high, low = candidate.strength, self._weaker[candidate.info.id]
        share = int(rng.integers(_BETWEEN_LEVELS)) / _BETWEEN_LEVELS
        if plugin.logarithmic and low > 0:
            return wb.PerturbationAt(plugin, high * (low / high) ** share)
        return wb.PerturbationAt(plugin, high + (low - high) * share)

    def _recoloured(self, example: Example, most_steps: int, rng: wb.Rng) -> Example:
        image = example.input.image
        for _ in range(rng.integers(1, most_steps + 1)):
            step = self._any_of(self._pointwise, rng)
            image = step.perturbation.apply(image, step.strength, rng)
        return example.showing(image)

    @cached_property
    def _chances(self) -> wb.Array:
        """Each condition's share of the draws, by its recent drop from the clean score."""
        recent = [past.scores for past in self.course.history[-_SMOOTHED_ROUNDS:]]
        drops = [
            [scores[wb.CLEAN] - scores.get(name, scores[wb.CLEAN]) for scores in recent]
            for name in self.course.basis
        ]
        harm = (self.course.sign * np.mean(drops, axis=1)).clip(min=0) + 1e-9
        return self.method.focus * harm / harm.sum() + (1 - self.method.focus) / len(harm)

    @cached_property
    def _weaker(self) -> dict[str, float]:
        """The next weaker strength for each condition. For a visibility, that is a larger one."""
        weaker, basis = {}, self.course.basis
        for name, candidate in basis.items():
            levels = candidate.perturbation.standard_levels()
            low, high = candidate.perturbation.limits()
            own = [
                each.strength for each in basis.values() if each.info.name == candidate.info.name
            ]
            if levels[-1] < levels[0]:
                weaker[name] = min((s for s in own if s > candidate.strength), default=high)
            else:
                weaker[name] = max((s for s in own if s < candidate.strength), default=low)
        return weaker

    @cached_property
    def _pointwise(self) -> list[Candidate]:
        return [each for each in self.course.basis.values() if each.perturbation.pointwise]

    @cached_property
    def _spatial(self) -> list[Candidate]:
        return [each for each in self.course.basis.values() if not each.perturbation.pointwise]


def _moved(scene: wb.Scene, warps: tuple[wb.Warp, ...]) -> wb.Scene:
    """The clean scene with its pixels where some perturbations have put them."""
    for warp in warps:
        scene = scene.showing(cv2.remap(scene.image, warp.source, None, cv2.INTER_LINEAR), warp)
    return scene
