"""ImageNet-C's spatter: water up to severity 3, then mud."""

from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import (
    gaussian,
    gaussian_taps,
    grey_to_rgb,
    separable,
    to_bytes,
)
from washboard_plugins.perturbations._random import SIGMA, normal
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_WATER = (175, 238, 238)
_MUD = (63, 42, 20)
_EMBOSS = np.array([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]], np.float32)


class Spatter(Corruption):
    """Drops of water on the lens, or splashes of mud from severity 4."""

    name = "spatter"
    parameters = Parameters(
        mean=(0.65, 0.65, 0.65, 0.65, 0.65, 0.67),
        spread=(0.3, 0.3, 0.3, 0.3, 0.3, 0.4),
        sigma=(4, 4, 3, 2, 1, 1),
        threshold=(0.69, 0.69, 0.68, 0.68, 0.65, 0.65),
        water=(0, 0.6, 0.6, 0.5, 0, 0),
        mud=(0, 0, 0, 0, 1, 1),
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        field = normal(tools.size_of(image), rng).astype(np.float32)
        for mean, spread, sigma, threshold, water, mud in settings:
            # This runs at full size, because the edges found below magnify any error.
            taps = gaussian_taps(sigma)
            liquid = separable(field, taps * (spread / SIGMA), taps)
            liquid += mean
            cv2.threshold(liquid, threshold, 0, cv2.THRESH_TOZERO, liquid)
            out = _wet(image, liquid, water) if water else image
            yield _muddy(out, liquid, mud) if mud else out


def _wet(image: wb.Image, liquid: wb.Array, opacity: float) -> wb.Image:
    depth = (liquid * 255).astype(np.uint8)
    edges = cv2.Canny(*cv2.spatialGradient(depth, borderType=cv2.BORDER_REPLICATE), 50, 150)
    shore = cv2.distanceTransform(np.invert(edges), cv2.DIST_L2, 5)
    cv2.threshold(shore, 20, 0, cv2.THRESH_TRUNC, shore)
    relief = cv2.equalizeHist(cv2.blur(shore, (3, 3)).astype(np.uint8))
    relief = cv2.blur(cv2.filter2D(relief, -1, _EMBOSS), (3, 3))
    shine = np.multiply(depth, relief, dtype=np.uint16)
    scale = opacity / max(int(shine.max()), 1)
    # This rounds down, as the original does: the drops are so faint that half a grey level shows.
    planes = [cv2.convertScaleAbs(shine, alpha=scale * tint, beta=-0.499) for tint in _WATER]
    return cv2.add(image, cv2.merge(planes))


def _muddy(image: wb.Image, liquid: wb.Array, opacity: float) -> wb.Image:
    cover = gaussian((liquid > 0).astype(np.float32), 1.5)
    cv2.threshold(cover, 0.8, 0, cv2.THRESH_TOZERO, cover)
    left = cv2.multiply(image, grey_to_rgb(~to_bytes(cover, 255 * opacity)), scale=1 / 255)
    return cv2.add(left, cv2.merge([to_bytes(cover, opacity * tint) for tint in _MUD]))
