"""Random fields from a generator's raw bits, several times faster than its own samplers."""

from functools import cache
from math import prod
from statistics import NormalDist

import cv2
import numpy as np

import washboard as wb

_CHUNK = 1 << 16  # `take` widens its indexes to 64 bits, which is cheap only within the cache
_QUANTILE_BITS = 12
WORDS = 1 << 16
SIGMA = 7500
"""The standard deviation of `normal`, whose furthest value, 4.3 sigma, then just fits 16 bits."""


def words(shape: tuple[int, ...], rng: wb.Rng) -> wb.Array:
    """Independent, uniform uint16 values."""
    count = prod(shape)
    raw = rng.integers(1 << 64, size=-(-count // 4), dtype=np.uint64)
    return raw.view(np.uint16)[:count].reshape(shape)


def normal(shape: tuple[int, ...], rng: wb.Rng) -> wb.Array:
    """Independent, normal int16 values, with standard deviation `SIGMA`."""
    draws = words((prod(shape),), rng)
    field = draws.view(np.int16)
    for start in range(0, draws.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        field[part] = _normal_quantiles().take(draws[part], mode="wrap")
    return field.reshape(shape)


def add_noise(image: wb.Image, field: wb.Array, sigma: float) -> wb.Image:
    """Add a field from `normal`, scaled to `sigma` grey levels; round and clip."""
    return cv2.addWeighted(image, 1, field, sigma / SIGMA, 0, dtype=cv2.CV_8U)


def noise_table(at_most: wb.Array) -> wb.Array:
    """For noise that depends on the grey level: each level's noisy values, all equally likely.

    `at_most[level, result]` is the chance that a level becomes that result or a darker one.
    """
    shares = (np.arange(1 << _QUANTILE_BITS) + 0.5) / (1 << _QUANTILE_BITS)
    return np.array([row.searchsorted(shares) for row in at_most], np.uint8)


def noise_places(image: wb.Image, rng: wb.Rng) -> wb.Array:
    """For each of the image's values, a random place in its row of a flattened `noise_table`."""
    places = np.left_shift(image, _QUANTILE_BITS, dtype=np.uint32)
    places |= words(image.shape, rng) >> (16 - _QUANTILE_BITS)
    return places


@cache
def _normal_quantiles() -> wb.Array:
    middles = (np.arange(WORDS) + 0.5) / WORDS
    return np.rint(list(map(NormalDist(0, SIGMA).inv_cdf, middles.tolist()))).astype(np.int16)
