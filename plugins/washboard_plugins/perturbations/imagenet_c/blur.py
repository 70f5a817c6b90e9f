"""ImageNet-C's blurs."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._filters import gaussian, streaks, stretch, to_bytes, zoom_grid
from washboard_plugins.perturbations._random import WORDS, words
from washboard_plugins.perturbations.imagenet_c import Corruption, Parameters, Settings

_BAND_PIXELS = 1 << 16


class GaussianBlur(Corruption):
    """Gaussian blur, at ImageNet-C's widths."""

    name = "gaussian_blur"
    parameters = Parameters(sigma=(0, 1, 2, 3, 4, 6))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return (gaussian(image, sigma) for (sigma,) in settings)


class DefocusBlur(Corruption):
    """Blur by a disc, like a lens out of focus."""

    name = "defocus_blur"
    parameters = Parameters(radius=(0, 3, 4, 6, 8, 10), softness=(0.1, 0.1, 0.5, 0.5, 0.5, 0.5))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return (cv2.filter2D(image, -1, _disc(*setting)) for setting in settings)


def _disc(radius: float, softness: float) -> wb.Array:
    # From radius 8 the original's disc touches its canvas, whose reflection adds a little weight.
    reach = math.ceil(radius) if radius > 7 else int(radius) + (softness > 0.1)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = np.pad((x * x + y * y <= radius**2).astype(np.float32), int(radius <= 7))
    size = 5 if radius > 8 else 3
    disc = cv2.GaussianBlur(disc / disc.sum(), (size, size), softness)
    return disc if radius > 7 else disc[1:-1, 1:-1]


class GlassBlur(Corruption):
    """Pixels jumbled locally, as through frosted glass."""

    name = "glass_blur"
    parameters = Parameters(
        sigma=(0, 0.7, 0.9, 1, 1.1, 1.5),
        reach=(0, 1, 2, 2, 3, 4),
        passes=(2, 2, 1, 3, 2, 2),
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        most = max(round(passes) for *_, passes in settings)
        draws = [words((2, *wb.size_of(image)), rng) for _ in range(most)]
        for sigma, reach, passes in settings:
            pixels = cv2.cvtColor(gaussian(image, sigma), cv2.COLOR_RGB2RGBA).view(np.uint32)
            for draw in draws[: round(passes)]:
                pixels = pixels.take(_jumble(draw, reach), mode="wrap")
            jumbled = pixels.view(np.uint8).reshape(*wb.size_of(image), 4)
            yield gaussian(cv2.cvtColor(jumbled, cv2.COLOR_RGBA2RGB), sigma)


def _jumble(draws: wb.Array, reach: float) -> wb.Array:
    """Where each pixel comes from, after all have copied a random neighbour, last pixel first."""
    _, height, width = draws.shape
    margin = math.ceil(reach)
    inner = np.s_[margin + 1 : height - margin + 1, margin + 1 : width - margin + 1]
    scale, start = np.float32(2 * reach / WORDS), np.float32(0.5 - reach - min(reach, 1) / 2)
    down, across = (np.floor(draw[inner] * scale + start) for draw in draws)
    steps = np.zeros((height, width), np.intp)
    steps[inner] = down * width + across
    sources = steps.ravel() + np.arange(steps.size)
    # A later neighbour has had its turn, so what it holds is what it copied.
    waiting = steps.ravel() > 0
    chained = np.flatnonzero(waiting)
    while chained.size:
        neighbours = sources[chained]
        sources[chained], waiting[chained] = sources[neighbours], waiting[neighbours]
        chained = chained[waiting[chained]]
    return sources


class MotionBlur(Corruption):
    """A smear in a random direction, as from a moving camera."""

    name = "motion_blur"
    parameters = Parameters(radius=(10, 10, 15, 15, 15, 20), sigma=(0, 3, 5, 8, 12, 15))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return map(to_bytes, streaks(image, rng.uniform(-45, 45), settings, longest=20))


class ZoomBlur(Corruption):
    """A smear away from the centre, as when rushing forward."""

    name = "zoom_blur"
    parameters = Parameters(step=(0, 0.01, 0.01, 0.02, 0.02, 0.03), layers=(12, 12, 16, 11, 13, 11))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = wb.size_of(image)
        # The original's zooms carry this rounding of the step, and it decides the size of a crop.
        stacks = [
            [
                (zoom_grid(width, zoom), zoom_grid(height, zoom))
                for zoom in (1 + np.arange(1, round(layers)) * (1 + step - 1)).tolist()
            ]
            for step, layers in settings
        ]
        source = image.astype(np.float32)
        outs = [np.empty(image.shape, np.uint8) for _ in stacks]
        # Severities share many layers. Band by band, those stay in the processor's cache.
        rows = max(_BAND_PIXELS // width, 1)
        for top in range(0, height, rows):
            band = source[top : top + rows]
            made = {
                (across, (start, step)): stretch(
                    source, across, (start + top * step, step), wb.size_of(band)
                )
                for across, (start, step) in set().union(*stacks)
            }
            for stack, out in zip(stacks, outs, strict=True):
                total = band * 2  # the image itself, and its zoom by 1
                for grids in stack:
                    cv2.accumulate(made[grids], total)
                out[top : top + rows] = to_bytes(total, 1 / (len(stack) + 2))
        return iter(outs)
