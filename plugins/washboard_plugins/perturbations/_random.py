"""Random fields from a generator's raw bits, several times faster than its own samplers."""

import math
from functools import cache

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._filters import look_up

_QUANTILE_BITS = 12
WORDS = 1 << 16
SIGMA = 7500
"""The standard deviation of `normal`, whose furthest value, 4.3 sigma, then just fits 16 bits."""


def words(shape: tuple[int, ...], rng: wb.Rng) -> wb.Array:
    """Independent, uniform uint16 values."""
    count = math.prod(shape)
    raw = rng.integers(1 << 64, size=math.ceil(count / 4), dtype=np.uint64)
    return raw.view(np.uint16)[:count].reshape(shape)


def signed_integers(shape: tuple[int, ...], rng: wb.Rng) -> wb.Array:
    """Independent, uniform int32 values, which rise and fall with those of `rng.random`."""
    draws = words((*shape, 2), rng).view(np.uint32).reshape(shape)
    draws -= 1 << 31
    return draws.view(np.int32)


def normal(shape: tuple[int, ...], rng: wb.Rng) -> wb.Array:
    """Independent, normal int16 values, with standard deviation `SIGMA`."""
    return look_up(normal_quantiles(), words(shape, rng))


@cache
def normal_quantiles() -> wb.Array:
    """The value that `normal` gives for each word."""
    sizes = np.arange(WORDS // 2, dtype=np.int16)
    chances = np.exp(-0.5 * (sizes / SIGMA) ** 2) / (SIGMA * math.sqrt(math.tau))
    at_most = 2 * chances.cumsum() - chances[0]  # each size but 0 has two signs
    upper = _quantiles(sizes, at_most[:-1], WORDS // 2)
    return np.concatenate([-upper[::-1], upper])


def add_noise(image: wb.Image, field: wb.Array, sigma: float) -> wb.Image:
    """Add a field from `normal`, scaled to `sigma` grey levels; round and clip."""
    return cv2.addWeighted(image, 1, field, sigma / SIGMA, 0, dtype=cv2.CV_8U)


def noise_table(results: wb.Array, at_most: wb.Array) -> wb.Array:
    """Each grey level's noisy values, all equally likely, for noise that depends on the level.

    `at_most[level, n]` is the chance that a level becomes its nth result or an earlier one.
    It leaves out the last result.
    """
    return _quantiles(results.astype(np.uint8), at_most, 1 << _QUANTILE_BITS).reshape(256, -1)


def table_draws(image: wb.Image, rng: wb.Rng) -> wb.Array:
    """A random column of a `noise_table` for each of the image's values."""
    draws = words((image.size,), rng)
    draws >>= 16 - _QUANTILE_BITS
    return draws


def table_noise(image: wb.Image, table: wb.Array, draws: wb.Array) -> wb.Image:
    """The image with each value replaced by the noisy one that was drawn for it."""
    from washboard_plugins.perturbations._loops import pick

    return pick(table, image.ravel(), draws).reshape(image.shape)


def _quantiles(values: wb.Array, at_most: wb.Array, count: int) -> wb.Array:
    """Repeat each value in proportion to its chance, `count` times in all for each row."""
    ends = np.rint(at_most * count).astype(int)
    repeats = np.diff(ends, prepend=0, append=count)
    return np.broadcast_to(values, repeats.shape).repeat(repeats.ravel())
