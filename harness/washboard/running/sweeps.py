"""Applies a perturbation at all of its strengths, so that they can share work."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from washboard.api.perturbation import Perturbation
from washboard.api.scene import Scene
from washboard.inference.subject import Subject
from washboard.suite.conditions import Condition
from washboard.tools.images import size_of
from washboard.tools.messages import blame, located


@dataclass(frozen=True)
class Sweep:
    """The conditions of one perturbation, or `clean` alone."""

    perturbation: Perturbation | None
    conditions: list[Condition]

    def over(
        self, scenes: Mapping[int, Scene], subject: Subject
    ) -> Iterator[tuple[int, Condition, Scene]]:
        """Each position's scene under each condition."""
        made, strengths = None, [one.strength for one in self.conditions]
        for (position, clean), condition in product(scenes.items(), self.conditions):
            scene, culprit = clean, f"sample {clean.id} under {condition.id}"
            if plugin := self.perturbation:
                with blame(f"The perturbation failed on {culprit}"), located(culprit):
                    made = made or iter(plugin.perturb(list(scenes.values()), strengths, subject))
                    _check(scene := next(made), clean)
            yield position, condition, scene


def sweeps(conditions: Iterable[Condition]) -> list[Sweep]:
    found: dict[int, Sweep] = {}
    for one in conditions:
        found.setdefault(id(one.perturbation), Sweep(one.perturbation, [])).conditions.append(one)
    return list(found.values())


def _check(scene: Scene, clean: Scene) -> None:
    image = scene.image
    if image.dtype != np.uint8 or image.shape != clean.image.shape:
        raise TypeError(
            f"it returned {image.dtype} with shape {image.shape}; "
            f"return uint8 with shape {clean.image.shape}"
        )
    if scene.id != clean.id or any(warp.size != size_of(image) for warp in scene.warps):
        raise TypeError("its scenes are out of order, or its warp is not of the image's size")
