"""ImageNet-C's blurs."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import (
    from_rgba,
    gaussian,
    gaussian_taps,
    padded_rows,
    streaks,
    to_bytes,
    to_rgba,
)
from washboard_plugins.perturbations._random import words
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_SHARP = 0.25  # a Gaussian with a smaller sigma changes no pixel


class GaussianBlur(Corruption):
    """Gaussian blur, at ImageNet-C's widths."""

    name = "gaussian_blur"
    parameters = Parameters(sigma=(0, 1, 2, 3, 4, 6))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return (gaussian(image, sigma) for (sigma,) in settings)


class DefocusBlur(Corruption):
    """Blur by a disc, like a lens out of focus."""

    name = "defocus_blur"
    # The original's widest discs touch their canvas, which reflects some weight onto their rim.
    parameters = Parameters(
        radius=(0, 3, 4, 6, 8, 10),
        softness=(0.1, 0.1, 0.5, 0.5, 0.5, 0.5),
        rim=(0, 0, 0, 0, 0.091, 0.095),
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        for radius, softness, rim in settings:
            soft = image if softness < _SHARP else cv2.GaussianBlur(image, (3, 3), softness)
            yield disc_blur(soft, radius, rim)


def disc_blur(image: wb.Image, radius: float, rim: float) -> wb.Image:
    from washboard_plugins.perturbations._loops import disc_mean

    reach = int(radius)
    spans = np.sqrt(radius**2 - np.arange(reach + 1) ** 2).astype(int)
    area = 4 * spans[1:].sum() + 4 * reach + 1
    return disc_mean(padded_rows(image, reach), spans, area, rim).reshape(image.shape)


class GlassBlur(Corruption):
    """Pixels jumbled locally, as through frosted glass."""

    name = "glass_blur"
    parameters = Parameters(
        sigma=(0, 0.7, 0.9, 1, 1.1, 1.5),
        reach=(0, 1, 2, 2, 3, 4),
        passes=(2, 2, 1, 3, 2, 2),
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        from washboard_plugins.perturbations._loops import jumble

        most = max(round(passes) for *_, passes in settings)
        draws = [words(tools.size_of(image), rng) for _ in range(most)]
        for sigma, reach, passes in settings:
            taps = gaussian_taps(sigma)  # the original rounds its first blur down
            soft = cv2.sepFilter2D(
                image, -1, taps, taps, delta=-0.49, borderType=cv2.BORDER_REPLICATE
            )
            pixels = to_rgba(soft)
            for draw in draws[: round(passes)]:
                jumble(pixels.view(np.uint32)[..., 0], draw, _moves(reach), math.ceil(reach))
            yield gaussian(from_rgba(pixels), sigma)


def _moves(reach: float) -> wb.Array:
    """The move that each random byte stands for, from -reach to reach - 1."""
    return np.rint(np.arange(-255, 256, 2) / 256 * reach - min(reach, 1) / 2).astype(np.int32)


class MotionBlur(Corruption):
    """A smear in a random direction, as from a moving camera."""

    name = "motion_blur"
    parameters = Parameters(radius=(10, 10, 15, 15, 15, 20), sigma=(0, 3, 5, 8, 12, 15))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return map(to_bytes, streaks(image, rng.uniform(-45, 45), settings))
