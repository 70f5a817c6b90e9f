"""A camera or a link that hangs."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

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

    def check_strength(self, strength: float, samples: wb.Samples) -> None:
        fps = samples.scene(0).camera.fps
        if strength and fps and not _repeats(strength, fps):
            raise wb.InputError(
                f"a freeze of {strength:g} s ends before the next sample, which comes after "
                f"{1 / fps:.3g} s, so it would score as if nothing had frozen. Give frozen_frames "
                "longer `strengths`, or keep more frames with a smaller `every`."
            )

    def perturb_clip(self, scenes: Iterator[wb.Scene], strength: float) -> Iterator[wb.Scene]:
        for fresh in scenes:
            yield fresh
            (fps,) = fresh.camera.need("fps", purpose=self.name)
            for scene in islice(scenes, _repeats(strength, fps)):
                yield replace(scene, image=fresh.image, delta=fresh.delta)


def _repeats(seconds: float, fps: float) -> int:
    return math.floor(round(seconds * fps, 6))
