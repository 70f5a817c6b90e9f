"""Resizing as OpenCV and Pillow do it."""

import math
from functools import lru_cache
from typing import Literal

import cv2
import numpy as np
import PIL.Image

from washboard.arrays import Array, Image, Size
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
    if (
        interpolation == "area"
        and image.dtype == np.uint8
        and _slow_in_opencv(size_of(image), size)
    ):
        return _shrink_rows_first(image, size)
    if interpolation in _OPENCV:
        return cv2.resize(image, size[::-1], interpolation=_OPENCV[interpolation])
    return np.asarray(PIL.Image.fromarray(image).resize(size[::-1], _PILLOW[interpolation]))


def _slow_in_opencv(old: Size, new: Size) -> bool:
    whole_factors = old[0] % new[0] == old[1] % new[1] == 0
    return old[0] >= 2 * new[0] and old[1] >= new[1] and not whole_factors


def _shrink_rows_first(image: Image, size: Size) -> Image:
    """OpenCV's area filter in as little as a quarter of its time.

    Only an exact half may round the other way.
    """
    rows, weights = _row_weights(len(image), size[0])
    sums = np.einsum("nk,nkw->nw", weights, image.reshape(len(image), -1)[rows])
    short = sums.astype(np.float32, copy=False).reshape(size[0], *image.shape[1:])
    small = cv2.resize(short, size[::-1], interpolation=cv2.INTER_AREA)
    return cv2.convertScaleAbs(small, alpha=1 / float(weights[0].sum()))


@lru_cache(maxsize=64)
def _row_weights(old: int, new: int) -> tuple[Array, Array]:
    """The old rows that each new row covers, and their shares in it as whole numbers."""
    # On a grid of this many steps to a row, every edge of either picture is a whole number.
    old_step, new_step = new // math.gcd(old, new), old // math.gcd(old, new)
    tops = np.arange(new)[:, None] * new_step
    most_rows = math.ceil((new_step + old_step - 1) / old_step)
    rows = tops // old_step + np.arange(most_rows)
    overlaps = np.minimum((rows + 1) * old_step, tops + new_step) - np.maximum(
        rows * old_step, tops
    )
    # Sums in 16 bits take half the time of those in floats.
    kind = np.uint16 if 255 * new_step < 2**16 else np.float32
    return rows.clip(max=old - 1), overlaps.clip(min=0).astype(kind)
