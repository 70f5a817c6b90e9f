"""ImageNet-C's changes of colour. Those in HSV are solved for RGB, and so skip the round trip."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings


class Brightness(Corruption):
    """Brighter daylight."""

    name = "brightness"
    parameters = Parameters(gain=(0, 0.1, 0.2, 0.3, 0.4, 0.5))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        from washboard_plugins.perturbations._loops import brighten

        return (_recoloured(image, brighten, 255 * gain) for (gain,) in settings)


class Saturate(Corruption):
    """Colours washed out at severities 1 and 2, and overdone from 3."""

    name = "saturate"
    parameters = Parameters(gain=(1, 0.3, 0.1, 2, 5, 20), offset=(0, 0, 0, 0, 0.1, 0.2))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        from washboard_plugins.perturbations._loops import saturate

        return (_recoloured(image, saturate, gain, offset) for gain, offset in settings)


def _recoloured(image: wb.Image, change: Callable[..., None], *parameters: float) -> wb.Image:
    planes = cv2.split(image)
    change(*(plane.ravel() for plane in planes), *parameters)
    return cv2.merge(planes)


class Contrast(Corruption):
    """Each channel drawn towards its mean."""

    name = "contrast"
    parameters = Parameters(kept=(1, 0.4, 0.3, 0.2, 0.1, 0.05))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        means = np.array(cv2.mean(image)[:3])
        for (kept,) in settings:
            yield cv2.transform(image, np.column_stack([kept * np.eye(3), (1 - kept) * means]))
