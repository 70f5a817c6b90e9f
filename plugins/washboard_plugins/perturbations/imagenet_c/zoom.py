"""ImageNet-C's zoom blur."""

import math
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import from_rgba, stretch, to_bytes, to_rgba
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings


class Zoom(NamedTuple):
    """Where the original samples one axis: a centred crop, rounded up, with corners aligned."""

    start: float
    step: float
    overshoots: bool
    """Rounding can put the last sample just outside the crop, and then the original has black."""

    @classmethod
    def of(cls, length: int, factor: float, trims_evenly: bool = False) -> "Zoom":
        kept = math.ceil(length / factor)
        enlarged = round(kept * factor)
        step = (kept - 1) / max(enlarged - 1, 1)
        trimmed = (enlarged - length) // 2 if trims_evenly else 0
        overshoots = (trimmed + length - 1) * step > kept - 1
        return cls((length - kept) // 2 + trimmed * step, step, overshoots)


class ZoomBlur(Corruption):
    """A smear away from the centre, as when rushing forward."""

    name = "zoom_blur"
    parameters = Parameters(step=(0, 0.01, 0.01, 0.02, 0.02, 0.03), layers=(12, 12, 16, 11, 13, 11))
    trims_evenly: ClassVar[bool] = False
    """Whether a layer's spare pixels are cut from both ends, rather than from the far one."""

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        pixels = to_rgba(image)
        total: wb.Array | None = None
        added: list[float] = []
        for step, layers in settings:
            factors = _factors(step, layers)
            # A severity often has the layers of the one before it, and a few more.
            if total is None or factors[: len(added)] != added:
                total, added = pixels.astype(np.uint16), []
                total *= 2  # the image counts as itself, and as its zoom by 1
            for factor in factors[len(added) :]:
                total += self._layer(pixels, factor)
            added = factors
            yield from_rgba(to_bytes(total, 1 / (len(factors) + 2)))

    def _layer(self, pixels: wb.Array, factor: float) -> wb.Array:
        size = tools.size_of(pixels)
        down, across = (Zoom.of(length, factor, self.trims_evenly) for length in size)
        layer = stretch(pixels, (across.start, across.step), (down.start, down.step), size)
        if across.overshoots:
            layer[:, -1] = 0
        if down.overshoots:
            layer[-1] = 0
        return layer


def _factors(step: float, layers: float) -> list[float]:
    # The original's factors carry this rounding of the step, which can decide a crop's size.
    return [1 + index * (1 + step - 1) for index in range(1, round(layers))]
