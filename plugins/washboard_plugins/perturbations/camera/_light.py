"""Linear light, in which haze, blur and photons add up. Images hold it on the sRGB curve."""

from functools import cache

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._filters import look_up

WHITE = 65535
"""Light is counted up to this, which leaves 20 steps between the two darkest grey levels."""


def light_of(grey: wb.Array | float) -> wb.Array:
    """The share of white's light that a grey level from 0 to 255 stands for (IEC 61966-2-1)."""
    share = np.asarray(grey) / 255
    return np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)


LEVEL_LIGHT = light_of(np.arange(256))
LEVEL_BOUNDS = light_of(np.arange(255) + 0.5)
"""The most light that still rounds to each grey level below white."""


def to_light(image: wb.Array, dtype: type = np.float32) -> wb.Array:
    """An 8-bit image's light, from 0 to `WHITE`."""
    return cv2.LUT(image, np.rint(WHITE * LEVEL_LIGHT).astype(dtype))


def to_grey(light: wb.Array) -> wb.Array:
    """The 8-bit image that shows this light, rounded and clipped."""
    # This is OpenCV's quickest way to round and clip to 16 bits.
    steps: wb.Array = cv2.addWeighted(light, 1, light, 0, 0, dtype=cv2.CV_16U)
    return look_up(_grey_table(), steps)


@cache
def _grey_table() -> wb.Array:
    return LEVEL_BOUNDS.searchsorted(np.arange(WHITE + 1) / WHITE).astype(np.uint8)
