"""ImageNet-C's blurs."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._filters import (
    gaussian,
    streaks,
    to_bytes,
)
from washboard_plugins.perturbations._random import words
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_WIDEST_DISC = 10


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
        height, width = wb.size_of(image)
        rows, columns = (
            cv2.getOptimalDFTSize(n // 2 + _WIDEST_DISC + 1) * 2 for n in (height, width)
        )
        margins = (
            _WIDEST_DISC,
            rows - height - _WIDEST_DISC,
            _WIDEST_DISC,
            columns - width - _WIDEST_DISC,
        )
        spectra = [
            cv2.dft(cv2.copyMakeBorder(plane, *margins, cv2.BORDER_REFLECT_101).astype(np.float32))
            for plane in cv2.split(image)
        ]
        frame = np.s_[
            2 * _WIDEST_DISC : 2 * _WIDEST_DISC + height,
            2 * _WIDEST_DISC : 2 * _WIDEST_DISC + width,
        ]
        for radius, softness in settings:
            disc = _disc_spectrum(radius, softness, (rows, columns))
            planes = (
                cv2.idft(cv2.mulSpectrums(spectrum, disc, 0), flags=cv2.DFT_REAL_OUTPUT)
                for spectrum in spectra
            )
            yield cv2.merge([to_bytes(plane[frame], 1 / (rows * columns)) for plane in planes])


@keep(megabytes=192)
def _disc_spectrum(radius: float, softness: float, size: wb.Size) -> wb.Array:
    # As in the original, a wide disc touches its canvas, whose reflection adds a little weight.
    reach = max(math.ceil(radius), 8)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = (x * x + y * y <= radius**2).astype(np.float32)
    disc = cv2.GaussianBlur(disc / disc.sum(), (5, 5) if radius > 8 else (3, 3), softness)
    return cv2.dft(
        np.pad(disc, [(_WIDEST_DISC - reach, n - _WIDEST_DISC - reach - 1) for n in size])
    )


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
        draws = [words(wb.size_of(image), rng) for _ in range(most)]
        for sigma, reach, passes in settings:
            pixels = cv2.cvtColor(gaussian(image, sigma), cv2.COLOR_RGB2RGBA).view(np.uint32)
            for draw in draws[: round(passes)]:
                pixels = pixels.take(_jumble(draw, reach), mode="wrap")
            jumbled = pixels.view(np.uint8).reshape(*wb.size_of(image), 4)
            yield gaussian(cv2.cvtColor(jumbled, cv2.COLOR_RGBA2RGB), sigma)


def _jumble(draws: wb.Array, reach: float) -> wb.Array:
    """Where each pixel comes from, after all have copied a random neighbour, last pixel first."""
    height, width = draws.shape
    margin = math.ceil(reach)
    inner = np.s_[margin + 1 : height - margin + 1, margin + 1 : width - margin + 1]
    # One byte of a draw picks the row, and the other the column, from -reach to reach - 1.
    moves = np.rint(np.arange(-255, 256, 2) / 256 * reach - min(reach, 1) / 2).astype(np.int32)
    steps = np.zeros((height, width), np.int32)
    steps[inner] = np.add.outer(moves * width, moves).take(draws[inner], mode="wrap")
    sources = np.arange(steps.size)
    sources += steps.ravel()
    # A later neighbour has had its turn, so what it holds is what it copied.
    waiting = steps.ravel() > 0
    chained = np.flatnonzero(waiting)
    while chained.size:
        neighbours = sources[chained]
        still = waiting[neighbours]
        sources[chained], waiting[chained] = sources[neighbours], still
        chained = chained.compress(still)
    return sources


class MotionBlur(Corruption):
    """A smear in a random direction, as from a moving camera."""

    name = "motion_blur"
    parameters = Parameters(radius=(10, 10, 15, 15, 15, 20), sigma=(0, 3, 5, 8, 12, 15))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return map(to_bytes, streaks(image, rng.uniform(-45, 45), settings, longest=20))
