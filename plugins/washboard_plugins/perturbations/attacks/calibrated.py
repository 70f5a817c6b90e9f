"""What every perturbation that is measured in epsilon shares."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from pydantic import Field

import washboard as wb


@dataclass(frozen=True, eq=False)
class Headroom:
    """How far each value of a scene can fall and rise before it leaves [0, 1]."""

    scene: wb.Scene

    @cached_property
    def low(self) -> wb.Array:
        low = np.divide(self.scene.image, np.float32(-255))
        return low if self.scene.delta is None else low - self.scene.delta

    @cached_property
    def high(self) -> wb.Array:
        return self.low + 1

    def clipped(self, change: wb.Array) -> wb.Array:
        change = np.maximum(change, self.low)
        return np.minimum(change, self.high, out=change)


class Calibrated(wb.Perturbation):
    """A change whose strength is its size in camera pixels. It is clipped, but stays float."""

    levels = (0.25, 0.5, 1, 2, 4, 8, 12, 16, 20, 24, 28, 32)
    strength_range = (0, 255)
    unit = "epsilon"

    rounded: bool = Field(
        False, description="Round the result to 8 bits, as a saved file would be."
    )

    def changes(
        self, headrooms: Sequence[Headroom], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        """Yield the unclipped change to each scene at each epsilon in turn. 1 is the full range."""
        raise NotImplementedError

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        headrooms = list(map(Headroom, scenes))
        changes = self.changes(
            headrooms, [strength / 255 for strength in strengths if strength], subject
        )
        for headroom in headrooms:
            for strength in strengths:
                yield self.changed(headroom, next(changes) if strength else None)

    def changed(
        self, headroom: Headroom, change: wb.Array | None, measures: Mapping[str, float] = {}
    ) -> wb.Scene:
        """Return the scene with a change, if there is one, and with its effective epsilon."""
        scene, effective = headroom.scene, 0.0
        if change is not None:
            change = headroom.clipped(change)
            scene = replace(scene, delta=change if scene.delta is None else scene.delta + change)
            if self.rounded:
                scene = scene.showing(scene.pixels())
                change = headroom.low - Headroom(scene).low
            effective = 255 * cv2.norm(change) / change.size**0.5
        figures = {**scene.measures, **measures, "effective_epsilon": float(effective)}
        return replace(scene, measures=figures)
