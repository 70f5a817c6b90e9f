"""One colour channel moved towards an end of its range, as Shen et al. (2021) define it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import ClassVar

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._series import Series

RGB = ("red", "green", "blue")
HSV = ("hue", "saturation", "value")
DARKER, LIGHTER = -1, 1
_RANGES = {"hue": (0, 179), "value": (10, 255)}


def shift(plane: wb.Array, channel: str, alpha: float) -> wb.Array:
    """Blend a channel with the top of its range or, if `alpha` is negative, with the bottom."""
    return cv2.LUT(plane, _table(channel, alpha))


@lru_cache(maxsize=256)
def _table(channel: str, alpha: float) -> wb.Array:
    bottom, top = _RANGES.get(channel, (0, 255))
    end = top if alpha > 0 else bottom
    return np.rint(abs(alpha) * end + (1 - abs(alpha)) * np.arange(256)).astype(np.uint8)


class ChannelShift(Series):
    """Moves the channel that `factor` names, in the given `direction`."""

    levels = (0.02, 0.2, 0.5, 0.65, 1)
    unit = "alpha"
    pointwise = True
    factor: ClassVar[str]
    direction: ClassVar[int]

    def describe(self, strength: float) -> str:
        return f"{type(self).__doc__} It goes {strength:.0%} of the way (alpha {strength:g})."

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        in_hsv = self.factor in HSV
        index = (HSV if in_hsv else RGB).index(self.factor)
        planes = list(cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV) if in_hsv else image))
        clean = planes[index]
        for alpha in strengths:
            planes[index] = shift(clean, self.factor, self.direction * alpha)
            out = cv2.merge(planes)
            yield cv2.cvtColor(out, cv2.COLOR_HSV2RGB) if in_hsv else out


class RedDarker(ChannelShift):
    """The red channel moved towards 0."""

    name = "red_darker"
    factor = "red"
    direction = DARKER


class RedLighter(ChannelShift):
    """The red channel moved towards 255."""

    name = "red_lighter"
    factor = "red"
    direction = LIGHTER


class GreenDarker(ChannelShift):
    """The green channel moved towards 0."""

    name = "green_darker"
    factor = "green"
    direction = DARKER


class GreenLighter(ChannelShift):
    """The green channel moved towards 255."""

    name = "green_lighter"
    factor = "green"
    direction = LIGHTER


class BlueDarker(ChannelShift):
    """The blue channel moved towards 0."""

    name = "blue_darker"
    factor = "blue"
    direction = DARKER


class BlueLighter(ChannelShift):
    """The blue channel moved towards 255."""

    name = "blue_lighter"
    factor = "blue"
    direction = LIGHTER


class HueDarker(ChannelShift):
    """Hue moved towards 0, the red before orange."""

    name = "hue_darker"
    factor = "hue"
    direction = DARKER


class HueLighter(ChannelShift):
    """Hue moved towards 179, the red after magenta."""

    name = "hue_lighter"
    factor = "hue"
    direction = LIGHTER


class SaturationDarker(ChannelShift):
    """Colours faded towards grey."""

    name = "saturation_darker"
    factor = "saturation"
    direction = DARKER


class SaturationLighter(ChannelShift):
    """Colours pushed towards full saturation."""

    name = "saturation_lighter"
    factor = "saturation"
    direction = LIGHTER


class ValueDarker(ChannelShift):
    """Brightness moved towards black."""

    name = "value_darker"
    factor = "value"
    direction = DARKER


class ValueLighter(ChannelShift):
    """Brightness moved towards its maximum."""

    name = "value_lighter"
    factor = "value"
    direction = LIGHTER
