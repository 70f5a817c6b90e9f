"""ImageNet-C's blurs."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._filters import gaussian, gaussian_taps, streaks, to_bytes
from washboard_plugins.perturbations._random import words
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings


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
            yield _disc_mean(cv2.GaussianBlur(image, (3, 3), softness), radius, rim)


def _disc_mean(image: wb.Image, radius: float, rim: float) -> wb.Image:
    """Add up a disc row by row, in 16 bits. Flattened, an image shifts without being copied."""
    reach = int(radius)
    height, width = tools.size_of(image)
    padded = cv2.copyMakeBorder(image, reach, reach + 1, reach, reach, cv2.BORDER_REFLECT_101)
    flat, line = padded.ravel().astype(np.uint16), padded[0].size

    def rows(values: wb.Array, down: int, across: int = 0) -> wb.Array:
        return values[(reach + down) * line + 3 * across :][: height * line]

    # Each row of the disc is a run of pixels, which grows from the poles to the middle.
    spans = [int(math.sqrt(radius**2 - down**2)) for down in range(reach + 1)]
    run, grown = flat[3 * reach :][: flat.size - line].copy(), 0
    upper, lower, extra = np.zeros((3, height * line), np.uint16)  # one total would overflow
    for down in reversed(range(reach + 1)):
        while grown < spans[down]:
            grown += 1
            run += flat[3 * (reach - grown) :][: run.size]
            run += flat[3 * (reach + grown) :][: run.size]
        upper += rows(run, -down)
        if down:
            lower += rows(run, down)
        if rim and down == reach - 1:
            extra += rows(run, -reach) + rows(run, reach)
            for along in range(-grown, grown + 1):
                extra += rows(flat, along)
                extra += rows(flat, along, 2 * reach)
    upper, lower, extra = (
        total.reshape(height, -1, 3)[:, :width] for total in (upper, lower, extra)
    )
    if rim:
        lower = cv2.addWeighted(lower, 1, extra, rim, 0)
    share = 1 / sum(2 * span + 1 for span in spans + spans[1:])
    return cv2.addWeighted(upper, share, lower, share, 0, dtype=cv2.CV_8U)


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
        draws = [words(tools.size_of(image), rng) for _ in range(most)]
        for sigma, reach, passes in settings:
            taps = gaussian_taps(sigma)  # the original rounds its first blur down
            soft = cv2.sepFilter2D(
                image, -1, taps, taps, delta=-0.49, borderType=cv2.BORDER_REPLICATE
            )
            pixels = cv2.cvtColor(soft, cv2.COLOR_RGB2RGBA).view(np.uint32)
            for draw in draws[: round(passes)]:
                pixels = pixels.take(_jumble(draw, reach), mode="wrap")
            jumbled = pixels.view(np.uint8).reshape(*tools.size_of(image), 4)
            yield gaussian(cv2.cvtColor(jumbled, cv2.COLOR_RGBA2RGB), sigma)


def _jumble(draws: wb.Array, reach: float) -> wb.Array:
    """Where each pixel comes from, after all have copied a random neighbour, last pixel first."""
    height, width = draws.shape
    margin = math.ceil(reach)
    inner = np.s_[margin + 1 : height - margin + 1, margin + 1 : width - margin + 1]
    steps = np.zeros((height, width), np.int32)
    steps[inner] = _steps(reach, width).take(draws[inner], mode="wrap")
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


@keep(megabytes=16)
def _steps(reach: float, width: int) -> wb.Array:
    """One byte of a draw picks the row, and the other the column, from -reach to reach - 1."""
    moves = np.rint(np.arange(-255, 256, 2) / 256 * reach - min(reach, 1) / 2).astype(np.int32)
    return np.add.outer(moves * width, moves)


class MotionBlur(Corruption):
    """A smear in a random direction, as from a moving camera."""

    name = "motion_blur"
    parameters = Parameters(radius=(10, 10, 15, 15, 15, 20), sigma=(0, 3, 5, 8, 12, 15))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return map(to_bytes, streaks(image, rng.uniform(-45, 45), settings, longest=20))
