"""A camera that turns while its shutter is open."""

import math
from collections.abc import Iterator, Sequence
from typing import Literal

import cv2
import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._filters import from_rgba, to_rgba
from washboard_plugins.perturbations.camera._light import to_grey, to_light
from washboard_plugins.perturbations.camera._physical import Physical, check_focal


class Shake(Physical):
    """The smear of a camera that turns at an even rate during the exposure."""

    name = "shake"
    levels = (0.25, 0.5, 1, 2, 4)
    strength_range = (0, 10)
    logarithmic = True
    unit = "degrees turned"

    axis: Literal["pitch", "yaw"] = Field(
        "pitch", description="Pitch, as over a bump, smears up and down. Yaw smears sideways."
    )
    rolling_shutter: float = Field(
        0,
        ge=0,
        description="The time to read out all rows, in exposure times. Labels move with them.",
    )

    def describe(self, strength: float) -> str:
        return (
            f"The smear of a camera that turns {strength:g} degrees of {self.axis} in one exposure."
        )

    def render(self, scene: wb.Scene, strengths: Sequence[float]) -> Iterator[wb.Scene]:
        (focal,) = scene.camera.need("focal", purpose=self.name)
        check_focal(focal, scene)
        light, upright = to_light(scene.pixels(), np.uint16), self.axis == "pitch"
        for degrees in strengths:
            length = focal * math.tan(math.radians(degrees))
            image = to_grey(_smeared(light, length, upright))
            if self.rolling_shutter:
                way = scene.clip_rng(self.name).choice((-1, 1))
                warp = _skew(tools.size_of(image), way * self.rolling_shutter * length, upright)
                yield scene.showing(_moved(image, warp), warp)
            else:
                yield scene.showing(image)


def _smeared(light: wb.Array, length: float, upright: bool) -> wb.Array:
    """The mean along a centred line, as a blend of two odd boxes that has the line's variance."""
    short = 2 * math.floor((math.hypot(length, 1) - 1) / 2) + 1
    share = (length**2 + 1 - short**2) / (4 * short + 4)
    inner, outer = (
        cv2.blur(light, (1, box) if upright else (box, 1)) for box in (short, short + 2)
    )
    return cv2.addWeighted(inner, 1 - share, outer, share, 0, inner)


def _moved(image: wb.Image, warp: wb.Warp) -> wb.Image:
    border = cv2.BORDER_REPLICATE
    return from_rgba(cv2.remap(to_rgba(image), warp.source, None, cv2.INTER_LINEAR, None, border))


@keep(megabytes=256, weigh=lambda warp: warp.source.nbytes * 4 // 3)
def _skew(size: wb.Size, travel: float, upright: bool) -> wb.Warp:
    """The view moves `travel` pixels between the first row's exposure and the last one's."""
    y, x = np.indices(size, np.float32)
    shift = float(travel) * ((y + 0.5) / size[0] - 0.5)
    return wb.Warp(np.dstack([x, y + shift] if upright else [x + shift, y]))
