"""Resizing as OpenCV and Pillow do it."""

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
_ROWS_AT_ONCE = 4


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
    return old[0] >= 3 * new[0] and old[1] >= new[1] and not whole_factors


def _shrink_rows_first(image: Image, size: Size) -> Image:
    """OpenCV's area filter in under half its time. Only an exact half may round the other way."""
    rows = np.empty((size[0], image[0].size), np.float32)
    for made, used, weights in _row_weights(len(image), size[0]):
        np.matmul(weights, image[used].astype(np.float32).reshape(weights.shape[1], -1), rows[made])
    short = rows.reshape(size[0], *image.shape[1:])
    return cv2.convertScaleAbs(cv2.resize(short, size[::-1], interpolation=cv2.INTER_AREA))


@lru_cache(maxsize=64)
def _row_weights(old: int, new: int) -> list[tuple[slice, slice, Array]]:
    """The blocks of the filter's banded matrix: the share of each old row in each new one."""
    blocks = []
    for start in range(0, new, _ROWS_AT_ONCE):
        stop = min(start + _ROWS_AT_ONCE, new)
        first, last = start * old // new, -(-stop * old // new)
        edges = np.arange(start, stop + 1)[:, None] * old / new
        weights = np.diff((edges - np.arange(first, last)).clip(0, 1), axis=0) * new / old
        blocks.append((slice(start, stop), slice(first, last), weights.astype(np.float32)))
    return blocks
