"""Gaussian blur, as Shen et al. (2021) define it."""

import math
from collections.abc import Iterator, Sequence

import cv2

import washboard as wb
from washboard_plugins.perturbations._series import Series


def sigma_of(kernel: int) -> float:
    """The sigma that OpenCV gives to a kernel of this size."""
    return 0.15 * (kernel - 3) + 0.8


def blur(image: wb.Image, sigma: float) -> wb.Image:
    kernel = max(2 * round((sigma - 0.8) / 0.3) + 3, 1)
    # Asked for a small kernel by size alone, as the paper does, OpenCV uses a table of its own.
    own_sigma = 0 if math.isclose(sigma, sigma_of(kernel)) else sigma
    # A pyramid is faster and within 2 grey levels, but moved a detector's mAP50 by 0.8 points.
    return cv2.GaussianBlur(image, (kernel, kernel), own_sigma)


class Blur(Series):
    """Gaussian blur, like a lens out of focus."""

    name = "blur"
    factor = "blur"
    levels = (1.4, 2.9, 5.9, 10.4, 16.4)
    unit = "sigma in pixels"

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        return (blur(image, sigma) for sigma in strengths)
