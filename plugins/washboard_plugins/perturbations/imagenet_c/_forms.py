"""Each corruption's kernel by name, in the any-size form and in that of the released dataset."""

from collections.abc import Iterator
from functools import cache

import cv2
import numpy as np
import PIL.Image

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations import imagenet_c
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._filters import to_bytes
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings
from washboard_plugins.perturbations.imagenet_c.digital import ElasticTransform, Pixelate
from washboard_plugins.perturbations.imagenet_c.weather import PHOTOGRAPHS, Frost, photograph
from washboard_plugins.perturbations.imagenet_c.zoom import ZoomBlur

_ELASTIC_UNIT = 244  # not 224: the original has this slip, and so has the dataset


@cache
def any_size_forms() -> dict[str, Corruption]:
    kinds = wb.plugins_in(imagenet_c.__name__)
    return {kind.name: kind() for kind in kinds if issubclass(kind, Corruption)}


@cache
def released_forms() -> dict[str, Corruption]:
    """The kernels that made the released files. All but four are the any-size ones."""
    own = (_ReleasedElastic(), _ReleasedFrost(), _ReleasedPixelate(), _ReleasedZoom())
    return any_size_forms() | {kernel.name: kernel for kernel in own}


class _ReleasedZoom(ZoomBlur):
    trims_evenly = True


class _ReleasedFrost(Frost):
    def pane(self, size: wb.Size, rng: wb.Rng) -> wb.Image:
        # The original never enlarges a photograph, and never draws its last one.
        return photograph(PHOTOGRAPHS[rng.integers(len(PHOTOGRAPHS) - 1)])


class _ReleasedPixelate(Pixelate):
    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        picture, box = PIL.Image.fromarray(image), PIL.Image.Resampling.BOX
        for (scale,) in settings:
            small = picture.resize((int(picture.width * scale), int(picture.height * scale)), box)
            yield np.asarray(small.resize(picture.size, box))


class _ReleasedElastic(ElasticTransform):
    parameters = Parameters(
        gain=(0, 2, 2, 0.05, 0.07, 0.12),
        sigma=(0.7, 0.7, 0.08, 0.01, 0.01, 0.01),
        reach=(0, 0.1, 0.2, 0.02, 0.02, 0.02),
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        side, _ = size = tools.size_of(image)
        corners = (side // 2 + side // 3 * np.array([[1, 1], [1, -1], [-1, -1]])).astype(np.float32)
        nudges = rng.uniform(-1, 1, corners.shape).astype(np.float32)
        noise = rng.uniform(-1, 1, (2, *size)).astype(np.float32)
        y, x = np.indices(size, np.float32, sparse=True)
        pixels = image.astype(np.float32)
        for setting in settings:
            gain, sigma, reach = (_ELASTIC_UNIT * value for value in setting)
            matrix = cv2.getAffineTransform(corners, corners + reach * nudges)
            skewed = cv2.warpAffine(pixels, matrix, size, borderMode=cv2.BORDER_REFLECT_101)
            smoothing = _smoothing(side, sigma)
            across, down = gain * (smoothing @ noise @ smoothing.T)
            maps = x + across, y + down
            yield to_bytes(cv2.remap(skewed, *maps, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))


@keep(megabytes=4)
def _smoothing(side: int, sigma: float) -> wb.Array:
    """A Gaussian filter as a matrix, which is exact and quick even when it is wider than the image."""
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(np.eye(side, dtype=np.float32), sigma, axis=0, truncate=3)
