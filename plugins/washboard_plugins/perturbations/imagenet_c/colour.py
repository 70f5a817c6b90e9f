"""ImageNet-C's changes of colour. Those in HSV are solved for RGB, and so skip the round trip."""

from collections.abc import Iterator
from functools import reduce

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._filters import to_bytes
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings


class Brightness(Corruption):
    """Brighter daylight."""

    name = "brightness"
    parameters = Parameters(gain=(0, 0.1, 0.2, 0.3, 0.4, 0.5))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        planes = cv2.split(image)
        value = reduce(cv2.max, planes)
        black = (value == 0).view(np.uint8)  # has no hue, and turns grey
        divisor = (value | black).astype(np.float32)
        shares = [(plane | black) / divisor for plane in planes]
        for (gain,) in settings:
            raised = cv2.LUT(value, np.minimum(np.arange(256, dtype=np.float32) + 255 * gain, 255))
            yield cv2.merge([to_bytes(share * raised) for share in shares])


class Saturate(Corruption):
    """Colours washed out at severities 1 and 2, and overdone from 3."""

    name = "saturate"
    parameters = Parameters(gain=(1, 0.3, 0.1, 2, 5, 20), offset=(0, 0, 0, 0, 0.1, 0.2))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        planes = cv2.split(image)
        top = reduce(cv2.max, planes)
        spread = top - reduce(cv2.min, planes)
        grey = (spread == 0).view(np.uint8)  # has hue 0, and turns red
        red, green, blue = (top - plane for plane in planes)
        divisor = (spread | grey).astype(np.float32)
        depths = [gap / divisor for gap in (red, green | grey, blue | grey)]
        value, chroma = top.astype(np.float32), spread.astype(np.float32)
        for gain, offset in settings:
            wanted = cv2.min(cv2.addWeighted(chroma, gain, value, offset, 0), value)
            yield cv2.merge([to_bytes(value - depth * wanted) for depth in depths])


class Contrast(Corruption):
    """Each channel drawn towards its mean."""

    name = "contrast"
    parameters = Parameters(kept=(1, 0.4, 0.3, 0.2, 0.1, 0.05))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        means = np.array(cv2.mean(image)[:3])
        for (kept,) in settings:
            yield cv2.transform(image, np.column_stack([kept * np.eye(3), (1 - kept) * means]))
