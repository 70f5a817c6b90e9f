"""The default method: every example gets a perturbation of its own, drawn by how much it hurts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt

import washboard as wb
from washboard import tools
from washboard_plugins.train.method import Candidate, Course, Example, Lesson, Method

if TYPE_CHECKING:
    from torch import Tensor

_CLEAN_SHARE, _STILL_SHARE = 0.08, 0.25
_SHIFT = 0.4
_BETWEEN_LEVELS = 4  # a grid, since some perturbations work out a table for each strength
_SMOOTHED_ROUNDS = 2


class Gauntlet(Method):
    """Fresh perturbations and random chains of them, more often where they hurt. The default."""

    name = "gauntlet"
    recommended = True

    focus: float = Field(
        0.6, ge=0, le=1, description="The share of draws that go by harm; the rest are even."
    )
    chains: float = Field(
        0.25, ge=0, le=1, description="The chance of a second perturbation on the camera's frame."
    )
    recolourings: NonNegativeInt = Field(
        1, description="More examples from each perturbed image, by chains of colour changes."
    )
    colour_steps: int = Field(4, ge=1, description="The longest such chain.")
    jitter: float = Field(
        0.08, ge=0, le=0.5, description="The largest random zoom. Shifts reach 40% of it."
    )

    def lesson(self, course: Course) -> Lesson:
        return replace(super().lesson(course), examples=_Draws(self, course).examples)

    def objective(self, losses: "Tensor") -> "Tensor":
        # Some images are perturbed beyond reading. Under a square root they cannot rule a batch.
        return (losses + 0.25).sqrt().mean()

    def caveat(self) -> str:
        if not (self.chains or self.recolourings):
            return ""
        return (
            "This method trains on random chains of the basis's perturbations. A scenario that "
            "chains them too, such as `combined`, is therefore no longer a new kind of input, "
            "although its own rows were never trained on."
        )


@dataclass(frozen=True)
class _Draws:
    """One round's random choices."""

    method: Gauntlet
    course: Course

    def examples(self, scene: wb.Scene, rng: wb.Rng) -> list[Example]:
        chain = [] if rng.random() < _CLEAN_SHARE else [self._harmful(rng)]
        if chain and self._spatial and rng.random() < self.method.chains:
            chain.append(self._near(self._spatial[rng.integers(len(self._spatial))], rng))
        nudged = self._nudged(scene, rng)
        scene = self.course.perturbed(nudged, chain)
        first, warped = self.course.example(scene), len(scene.warps) > len(nudged.warps)
        more = self.method.recolourings if self._pointwise else 0
        return [first, *(self._recoloured(first, warped, rng) for _ in range(more))]

    def _nudged(self, scene: wb.Scene, rng: wb.Rng) -> wb.Scene:
        """As if the camera had moved a little. Without it, a small set is learnt by heart."""
        if not self.method.jitter or rng.random() < _STILL_SHARE:
            return scene
        zoom, *shift = rng.uniform(-self.method.jitter, self.method.jitter, 3)
        size = tools.size_of(scene.image)
        offset = (_SHIFT * np.array(shift) - zoom / 2) * size[::-1]
        matrix = np.column_stack([(1 + zoom) * np.eye(2), offset])
        image = cv2.warpAffine(scene.image, matrix, size[::-1], borderMode=cv2.BORDER_REPLICATE)
        moves = self.course.subject.task.labels_move
        return scene.showing(image, wb.Warp.affine(matrix, size) if moves else None)

    def _harmful(self, rng: wb.Rng) -> wb.PerturbationAt:
        candidates = list(self.course.basis.values())
        candidate = candidates[rng.choice(len(candidates), p=self._chances)]
        return candidate if rng.random() < 0.5 else self._near(candidate, rng)

    def _near(self, candidate: Candidate, rng: wb.Rng) -> wb.PerturbationAt:
        """A strength between this condition's and the next weaker one's."""
        if (plugin := candidate.perturbation).levels_only:
            return candidate
        high, low = candidate.strength, self._weaker[candidate.info.id]
        share = int(rng.integers(_BETWEEN_LEVELS)) / _BETWEEN_LEVELS
        if plugin.logarithmic and low > 0:
            return wb.PerturbationAt(plugin, high * (low / high) ** share)
        return wb.PerturbationAt(plugin, high + (low - high) * share)

    def _recoloured(self, example: Example, warped: bool, rng: wb.Rng) -> Example:
        """Pointwise perturbations cost next to nothing on an input that is already small."""
        image = before = example.input.image
        for _ in range(rng.integers(1, self.method.colour_steps + 1)):
            step = self._near(self._pointwise[rng.integers(len(self._pointwise))], rng)
            image = step.perturbation.apply(image, step.strength, rng)
        if warped:  # what a warp brought in from beyond the frame stays black
            image = image * before.any(axis=2, keepdims=True)
        return example.showing(image)

    @cached_property
    def _chances(self) -> wb.Array:
        """Each condition's share of the draws, by its recent drop from the clean score."""
        recent = self.course.history[-_SMOOTHED_ROUNDS:]
        drops = [
            [
                past.scores[wb.CLEAN] - past.scores.get(name, past.scores[wb.CLEAN])
                for past in recent
            ]
            for name in self.course.basis
        ]
        harm = (self.course.sign * np.mean(drops, axis=1)).clip(min=0) + 1e-9
        return self.method.focus * harm / harm.sum() + (1 - self.method.focus) / len(harm)

    @cached_property
    def _weaker(self) -> dict[str, float]:
        """The next weaker strength for each condition. For a visibility, that is a larger one."""
        weaker = {}
        for name, candidate in self.course.basis.items():
            levels, (low, high) = (
                candidate.perturbation.standard_levels(),
                candidate.perturbation.limits(),
            )
            own = [
                c.strength for c in self.course.basis.values() if c.info.name == candidate.info.name
            ]
            if levels[-1] < levels[0]:
                weaker[name] = min((s for s in own if s > candidate.strength), default=high)
            else:
                weaker[name] = max((s for s in own if s < candidate.strength), default=low)
        return weaker

    @cached_property
    def _pointwise(self) -> list[Candidate]:
        return [
            candidate
            for candidate in self.course.basis.values()
            if candidate.perturbation.pointwise
        ]

    @cached_property
    def _spatial(self) -> list[Candidate]:
        return [
            candidate
            for candidate in self.course.basis.values()
            if not candidate.perturbation.pointwise
        ]
