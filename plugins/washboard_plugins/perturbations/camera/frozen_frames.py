"""A camera or a link that hangs."""

import math
from collections.abc import Iterator
from dataclasses import replace

import washboard as wb


class FrozenFrames(wb.Perturbation):
    """The camera repeats a frame while the world moves on, then does so with the next fresh one."""

    name = "frozen_frames"
    levels = (0.1, 0.25, 0.5, 1, 2)
    strength_range = (0, 10)
    logarithmic = True
    unit = "seconds frozen"

    def describe(self, strength: float) -> str:
        return f"The camera repeats each fresh frame for {strength:g} s, while the world moves on."

    def check_samples(self, samples: wb.Samples) -> None:
        samples.scene(0).camera.need("fps", purpose=self.name)

    def perturb_clip(self, scenes: Iterator[wb.Scene], strength: float) -> Iterator[wb.Scene]:
        for fresh in scenes:
            yield fresh
            (fps,) = fresh.camera.need("fps", purpose=self.name)
            repeats = math.floor(round(strength * fps, 6))
            for _, scene in zip(range(repeats), scenes, strict=False):
                yield replace(scene, image=fresh.image, delta=fresh.delta)
