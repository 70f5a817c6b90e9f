"""Gaussian blur, as Shen et al. (2021) define it."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import padded_rows
from washboard_plugins.perturbations._series import Series

_WIDEST_FOR_OPENCV = 5


def sigma_of(kernel: int) -> float:
    """The sigma that OpenCV gives to a kernel of this size."""
    return 0.15 * (kernel - 3) + 0.8


def blur(image: wb.Image, sigma: float) -> wb.Image:
    kernel = max(2 * round((sigma - 0.8) / 0.3) + 3, 1)
    # Asked for a small kernel by size alone, as the paper does, OpenCV uses a table of its own.
    own_sigma = 0 if math.isclose(sigma, sigma_of(kernel)) else sigma
    if kernel <= _WIDEST_FOR_OPENCV:
        return _by_opencv(image, kernel, own_sigma)
    # A pyramid is faster and within 2 grey levels, but moved a detector's mAP50 by 0.8 points.
    return wide_blur(image, kernel, own_sigma)


def _by_opencv(image: wb.Image, kernel: int, sigma: float) -> wb.Image:
    return cv2.GaussianBlur(image, (kernel, kernel), sigma)


def _by_loop(image: wb.Image, kernel: int, sigma: float) -> wb.Image:
    from washboard_plugins.perturbations._loops import symmetric_blur

    taps = _opencv_taps(kernel, sigma)
    rows = symmetric_blur(padded_rows(image, len(taps) // 2), taps, taps.astype(np.float32))
    return rows.reshape(image.shape)


wide_blur = tools.Quickened(_by_opencv, _by_loop)


@lru_cache(maxsize=64)
def _opencv_taps(kernel: int, sigma: float) -> wb.Array:
    """The taps that OpenCV blurs with, in 256ths, read from its blur of one pixel."""
    dot = np.zeros((1, 3 * kernel), np.uint8)
    dot[0, kernel + kernel // 2] = 255
    return np.trim_zeros(cv2.GaussianBlur(dot, (kernel, 1), sigma)[0]).astype(np.uint16)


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
