"""What every perturbation that is measured in epsilon shares."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from pydantic import Field

import washboard as wb


@dataclass(frozen=True, eq=False)
class Room:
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
    unit = "epsilon"

    rounded: bool = Field(
        False, description="Round the result to 8 bits, as a saved file would be."
    )

    def changes(
        self, rooms: Sequence[Room], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        """The unclipped change to each scene at each epsilon in turn. 1 is the full range."""
        raise NotImplementedError

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        rooms = list(map(Room, scenes))
        changes = self.changes(
            rooms, [strength / 255 for strength in strengths if strength], subject
        )
        for room in rooms:
            for strength in strengths:
                yield self._changed(room, next(changes)) if strength else _measured(room.scene, 0)

    def _changed(self, room: Room, change: wb.Array) -> wb.Scene:
        change, before = room.clipped(change), room.scene
        scene = replace(before, delta=change if before.delta is None else before.delta + change)
        if self.rounded:
            scene = scene.showing(scene.pixels())
            change = room.low - Room(scene).low
        return _measured(scene, 255 * cv2.norm(change) / change.size**0.5)


def _measured(scene: wb.Scene, effective: float) -> wb.Scene:
    return replace(scene, measures={**scene.measures, "effective_epsilon": float(effective)})
