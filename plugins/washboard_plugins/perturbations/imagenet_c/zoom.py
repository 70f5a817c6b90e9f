"""ImageNet-C's zoom blur."""

import math
from collections.abc import Iterator
from functools import cache, partial
from typing import ClassVar, NamedTuple

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import from_rgba, stretch, to_bytes, to_rgba
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_BAND_PIXELS = 1 << 16  # worked on at once, so that the layers that are kept take little memory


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
        height, width = tools.size_of(image)
        zoom = partial(Zoom.of, trims_evenly=self.trims_evenly)
        stacks = [
            [(zoom(width, factor), zoom(height, factor)) for factor in _factors(*setting)]
            for setting in settings
        ]
        pixels, results = to_rgba(image), [np.empty(image.shape, np.uint8) for _ in stacks]
        band = max(_BAND_PIXELS // width, 1)
        for top in range(0, height, band):
            rows = slice(top, min(top + band, height))
            for result, mean in zip(results, _means(pixels, stacks, rows), strict=True):
                result[rows] = mean
        return iter(results)


def _means(
    pixels: wb.Array, stacks: list[list[tuple[Zoom, Zoom]]], rows: slice
) -> Iterator[wb.Image]:
    """Yield the mean of each stack of layers in some rows. Stacks share many of their layers."""
    layer = cache(partial(_layer, pixels, rows))
    previous: list[tuple[Zoom, Zoom]] = []
    for stack in stacks:
        if not previous or stack[: len(previous)] != previous:
            # The image counts as itself, and as its zoom by 1.
            total, previous = np.multiply(pixels[rows], 2, dtype=np.uint16), []
        for zooms in stack[len(previous) :]:
            total += layer(*zooms)
        previous = stack
        yield from_rgba(to_bytes(total, 1 / (len(stack) + 2)))


def _layer(pixels: wb.Array, rows: slice, across: Zoom, down: Zoom) -> wb.Array:
    height, width = tools.size_of(pixels)
    grids = (across.start, across.step), (down.start + rows.start * down.step, down.step)
    layer = stretch(pixels, *grids, (rows.stop - rows.start, width))
    if across.overshoots:
        layer[:, -1] = 0
    if down.overshoots and rows.stop == height:
        layer[-1] = 0
    return layer


def _factors(step: float, layers: float) -> list[float]:
    # The original's factors carry this rounding of the step, which can decide a crop's size.
    return [1 + index * (1 + step - 1) for index in range(1, round(layers))]
