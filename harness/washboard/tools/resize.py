"""Resizing as OpenCV and Pillow do it."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Literal

import cv2
import numpy as np
import PIL.Image

from washboard.arrays import Array, Image, Size
from washboard.tools.compiling import Quickened, compiled
from washboard.tools.images import size_of

Interpolation = Literal[
    "linear",
    "area",
    "cubic",
    "nearest",
    "pillow_linear",
    "pillow_cubic",
    "pillow_nearest",
    "pillow_lanczos",
]
_OPENCV = {
    "linear": cv2.INTER_LINEAR,
    "area": cv2.INTER_AREA,
    "cubic": cv2.INTER_CUBIC,
    "nearest": cv2.INTER_NEAREST,
}
_PILLOW = {
    "pillow_linear": PIL.Image.Resampling.BILINEAR,
    "pillow_cubic": PIL.Image.Resampling.BICUBIC,
    "pillow_nearest": PIL.Image.Resampling.NEAREST,
    "pillow_lanczos": PIL.Image.Resampling.LANCZOS,
}


def resize(image: Array, size: Size, interpolation: Interpolation) -> Array:
    if size_of(image) == size:
        return image
    if interpolation == "area" and _area_is_slow_in_opencv(image, size):
        return _shrink_rows_first(image, size)
    if interpolation in _OPENCV:
        return cv2.resize(image, size[::-1], interpolation=_OPENCV[interpolation])
    return np.asarray(PIL.Image.fromarray(image).resize(size[::-1], _PILLOW[interpolation]))


def _area_is_slow_in_opencv(image: Array, size: Size) -> bool:
    (height, width), (rows, columns) = size_of(image), size
    shrinks_much = height >= 2 * rows and width >= columns
    whole_factors = height % rows == width % columns == 0
    return image.dtype == np.uint8 and shrinks_much and not whole_factors


def _shrink_rows_first(image: Image, size: Size) -> Image:
    """OpenCV's area filter in as little as a quarter of its time.

    Only an exact half may round the other way.
    """
    rows, weights = _row_weights(len(image), size[0])
    short = row_sums(image.reshape(len(image), -1), rows, weights)
    short = short.reshape(size[0], *image.shape[1:])
    small = cv2.resize(short, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(small, alpha=1 / float(weights[0].sum()))


def _row_sums(lines: Array, rows: Array, weights: Array) -> Array:
    """The weighted sum of the lines that each of `rows` lists, in float32."""
    return np.einsum("nk,nkw->nw", weights, lines[rows]).astype(np.float32, copy=False)


def _row_sums_by_loop(lines: Array, rows: Array, weights: Array) -> Array:
    return _compiled_loop()(np.ascontiguousarray(lines), rows, weights.astype(np.float32))


@cache
def _compiled_loop() -> Callable[..., Array]:
    return compiled(_add_up_rows)


def _add_up_rows(lines: Array, rows: Array, weights: Array) -> Array:
    sums = np.zeros((len(rows), lines.shape[1]), np.float32)
    for y in range(len(rows)):
        total = sums[y]
        for term in range(rows.shape[1]):
            line, weight = lines[rows[y, term]], weights[y, term]
            for x in range(len(total)):
                total[x] += weight * np.float32(line[x])
    return sums


row_sums = Quickened(_row_sums, _row_sums_by_loop)


@lru_cache(maxsize=64)
def _row_weights(old: int, new: int) -> tuple[Array, Array]:
    """The old rows that each new row covers, and their shares in it as whole numbers."""
    # On a grid of this many steps to a row, every edge of either picture is a whole number.
    old_step, new_step = new // math.gcd(old, new), old // math.gcd(old, new)
    tops = np.arange(new)[:, None] * new_step
    most_rows = math.ceil((new_step + old_step - 1) / old_step)
    rows = tops // old_step + np.arange(most_rows)
    starts = np.maximum(rows * old_step, tops)
    stops = np.minimum((rows + 1) * old_step, tops + new_step)
    # Sums in 16 bits take half the time of those in floats.
    kind = np.uint16 if 255 * new_step < 2**16 else np.float32
    return rows.clip(max=old - 1), (stops - starts).clip(min=0).astype(kind)
