"""ImageNet-C's noises. Each is independent for every pixel and channel."""

from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._random import (
    WORDS,
    add_noise,
    noise_places,
    noise_table,
    normal,
    words,
)
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_LEAST_PHOTON = 1e-9


class GaussianNoise(Corruption):
    """Gaussian noise, as in low light."""

    name = "gaussian_noise"
    parameters = Parameters(sigma=(0, 0.08, 0.12, 0.18, 0.26, 0.38))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        field = normal(image.shape, rng)
        return (add_noise(image, field, 255 * sigma) for (sigma,) in settings)


class SpeckleNoise(Corruption):
    """Gaussian noise in proportion to each value."""

    name = "speckle_noise"
    parameters = Parameters(sigma=(0, 0.15, 0.2, 0.35, 0.45, 0.6))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        field = cv2.multiply(normal(image.shape, rng), image, scale=1 / 255, dtype=cv2.CV_16S)
        return (add_noise(image, field, 255 * sigma) for (sigma,) in settings)


class ShotNoise(Corruption):
    """Poisson noise, from counting few photons."""

    name = "shot_noise"
    parameters = Parameters(photon=(0, 1 / 60, 1 / 25, 1 / 12, 1 / 5, 1 / 3))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        places = noise_places(image, rng)
        for (photon,) in settings:
            yield _poisson_quantiles(max(photon, _LEAST_PHOTON)).take(places, mode="wrap")


@keep(megabytes=32)
def _poisson_quantiles(photon: float) -> wb.Array:
    """Each grey level's noisy values, all equally likely, if a photon is this share of white."""
    from scipy.special import pdtr

    counts = np.arange(256) / (255 * photon)
    most = np.floor((np.arange(255) + 0.5) / (255 * photon))  # that still round to each level
    return noise_table(pdtr(most, counts[:, None]))


class ImpulseNoise(Corruption):
    """Values stuck at 0 or 255, as from bit errors."""

    name = "impulse_noise"
    parameters = Parameters(share=(0, 0.03, 0.06, 0.09, 0.17, 0.27))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        draws = words(image.shape, rng)
        for (share,) in settings:
            each = round(WORDS * share / 2)
            salt, not_pepper = draws > WORDS - 1 - each, draws >= each
            yield (image * not_pepper.view(np.uint8)) | -salt.view(np.uint8)
