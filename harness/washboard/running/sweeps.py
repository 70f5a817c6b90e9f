"""Applies a perturbation at all of its strengths, so that they can share work."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from washboard.api.perturbation import Perturbation
from washboard.api.scene import Scene
from washboard.inference.subject import Subject
from washboard.running.outcome import name_case
from washboard.suite.conditions import Condition
from washboard.tools.images import size_of
from washboard.tools.messages import blame, located


@dataclass(frozen=True)
class Frame:
    """A perturbed scene, with all that is needed to make an outcome of it."""

    position: int
    condition: Condition
    scene: Scene
    clean: Scene
    clean_answer: Any
    subject: Subject
    prediction: Any = None
    """That of a model with memory, which answers as it goes along a clip."""


@dataclass(frozen=True)
class Sweep:
    """The conditions of one perturbation, or `clean` alone."""

    perturbation: Perturbation | None
    conditions: list[Condition]

    @property
    def needs_clip(self) -> bool:
        return self.perturbation is not None and self.perturbation.needs_clip

    def frames(self, decoded: Mapping[int, tuple[Scene, Any]], subject: Subject) -> Iterator[Frame]:
        """Each position's scene under each condition. `decoded` also holds the clean answers."""
        made = self._perturbed([scene for scene, _ in decoded.values()], subject)
        for (position, (clean, answer)), condition in product(decoded.items(), self.conditions):
            scene = next_scene(made, clean, condition)
            yield Frame(position, condition, scene, clean, answer, subject)

    def _perturbed(self, scenes: list[Scene], subject: Subject) -> Iterator[Scene]:
        if self.perturbation is None:
            yield from scenes
        else:
            strengths = [condition.strength for condition in self.conditions]
            yield from self.perturbation.perturb(scenes, strengths, subject)


def sweeps(conditions: Iterable[Condition]) -> list[Sweep]:
    """Group the conditions by their perturbation, in order of first appearance."""
    found: dict[int, Sweep] = {}
    for condition in conditions:
        empty = Sweep(condition.perturbation, [])
        found.setdefault(id(condition.perturbation), empty).conditions.append(condition)
    return list(found.values())


def next_scene(made: Iterator[Scene], clean: Scene, condition: Condition) -> Scene:
    """Take a perturbation's next scene, and check that it stands for `clean`."""
    culprit = name_case(clean.id, condition)
    with blame(f"The perturbation failed on {culprit}"), located(culprit):
        scene = next(made, None)
        if scene is None:
            raise TypeError("it gave fewer scenes than it was asked for")
        image = scene.image
        if image.dtype != np.uint8 or image.shape != clean.image.shape:
            raise TypeError(
                f"it returned {image.dtype} with shape {image.shape}; "
                f"return uint8 with shape {clean.image.shape}"
            )
        if scene.id != clean.id or any(warp.size != size_of(image) for warp in scene.warps):
            raise TypeError("its scenes are out of order, or its warp is not of the image's size")
    return scene
