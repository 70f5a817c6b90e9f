"""Radial lens distortion, as Shen et al. (2021) define it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._series import Series

Focal = Annotated[float, Field(ge=1, description="The lens's focal length, in pixels.")]


@dataclass(frozen=True)
class Lens:
    """OpenCV's `undistort` for one frame size, worked out once."""

    warp: wb.Warp
    window: tuple[slice, slice]
    """The part of the output that shows anything: a strong lens leaves most of it black."""
    maps: tuple[wb.Array, wb.Array]

    def view(self, image: wb.Image) -> wb.Image:
        out = np.zeros(image.shape, np.uint8)
        cv2.remap(image, *self.maps, cv2.INTER_LINEAR, out[self.window])
        return out


def _weight(made: Lens) -> int:
    # The warp may grow a search index, a third of its own size.
    return made.warp.source.nbytes * 4 // 3 + sum(part.nbytes for part in made.maps)


@keep(megabytes=384, weigh=_weight)
def lens(size: wb.Size, k: float, focal: float) -> Lens:
    height, width = size
    camera = np.array([[focal, 0, width / 2], [0, focal, height / 2], [0, 0, 1]])
    source, _ = cv2.initUndistortRectifyMap(
        camera, np.array([k, k, 0, 0], float), np.eye(3), camera, (width, height), cv2.CV_32FC2
    )
    source.flags.writeable = False
    seen = cv2.inRange(source, np.array([-1.0, -1.0]), np.array([width, height], float))
    left, top, columns, rows = cv2.boundingRect(seen)
    window = np.s_[top : top + max(rows, 1), left : left + max(columns, 1)]
    whole, fraction = cv2.convertMaps(source[window], None, cv2.CV_16SC2)  # type: ignore[call-overload]
    return Lens(wb.Warp(source), window, (whole, fraction))


class Distortion(Series):
    """Barrel distortion, like a wide lens. Labels move with the pixels."""

    name = "distortion"
    factor = "distortion"
    levels = (1, 10, 50, 200, 500)
    logarithmic = True
    unit = "k1 = k2"

    focal: Focal = 1000

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        return (lens(tools.size_of(image), k, self.focal).view(image) for k in strengths)

    def warp(self, size: wb.Size, strength: float, rng: wb.Rng) -> wb.Warp | None:
        return lens(size, strength, self.focal).warp if strength else None
