"""Gaussian blur, as Shen et al. (2021) define it."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._series import Series

_WIDEST_FOR_OPENCV = 37
_BLOCK = 32


def sigma_of(kernel: int) -> float:
    """The sigma that OpenCV gives to a kernel of this size."""
    return 0.15 * (kernel - 3) + 0.8


def blur(image: wb.Image, sigma: float) -> wb.Image:
    kernel = max(2 * round((sigma - 0.8) / 0.3) + 3, 1)
    # Asked for a small kernel by size alone, as the paper does, OpenCV uses a table of its own.
    own_sigma = 0 if math.isclose(sigma, sigma_of(kernel)) else sigma
    # A pyramid is faster and within 2 grey levels, but moved a detector's mAP50 by 0.8 points.
    if kernel <= _WIDEST_FOR_OPENCV:
        return cv2.GaussianBlur(image, (kernel, kernel), own_sigma)
    band = _band(kernel, own_sigma)
    both_ways = _down(cv2.transpose(_down(image, band)), band)
    return cv2.transpose(cv2.convertScaleAbs(both_ways))


@lru_cache(maxsize=64)
def _band(kernel: int, sigma: float) -> wb.Array:
    """A matrix with OpenCV's own 8-bit taps along each row, read from its blur of one pixel."""
    dot = np.zeros((1, 3 * kernel), np.uint8)
    dot[0, kernel + kernel // 2] = 255
    taps = cv2.GaussianBlur(dot, (kernel, 1), sigma)[0, kernel : 2 * kernel] / np.float32(256)
    return np.stack([np.pad(taps, (row, _BLOCK - 1 - row)) for row in range(_BLOCK)])


def _down(image: wb.Array, band: wb.Array) -> wb.Array:
    """Blur the columns by matrix products, which beat a filter when the kernel is wide."""
    spare = band.shape[1] - _BLOCK
    padded = cv2.copyMakeBorder(image, spare // 2, spare // 2, 0, 0, cv2.BORDER_REFLECT_101)
    rows = padded.reshape(len(padded), -1).astype(np.float32, copy=False)
    out = np.empty((len(image), rows.shape[1]), np.float32)
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        reach = len(block) + spare
        np.matmul(band[: len(block), :reach], rows[start : start + reach], block)
    return out.reshape(image.shape)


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
