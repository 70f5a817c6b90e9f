"""ImageNet-C's noises. Each is independent for every pixel and channel."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._random import (
    WORDS,
    add_noise,
    noise_table,
    normal,
    table_draws,
    table_noise,
    words,
)
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_LEAST_PHOTON = 1e-6  # its noise is a quarter of a grey level at most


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
        field = normal(image.shape, rng)
        cv2.multiply(field, image.astype(np.int16), field, scale=1 / 255)
        return (add_noise(image, field, 255 * sigma) for (sigma,) in settings)


class ShotNoise(Corruption):
    """Poisson noise, from counting few photons."""

    name = "shot_noise"
    parameters = Parameters(photon=(0, 1 / 60, 1 / 25, 1 / 12, 1 / 5, 1 / 3))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        draws = table_draws(image, rng)
        for (photon,) in settings:
            yield table_noise(image, poisson_quantiles(max(photon, _LEAST_PHOTON)), draws)


@keep(megabytes=32)
def poisson_quantiles(photon: float) -> wb.Array:
    """Each grey level's noisy values, all equally likely, if a photon is this share of white."""
    means = np.arange(256)[:, None] / (255 * photon)
    reach = math.ceil(6 / math.sqrt(photon))  # six standard deviations of the count for white
    counts = np.maximum(np.floor(means) - reach, 0) + np.arange(2 * reach)
    # A count's chance is that of the count before it, times the mean, over the count itself.
    log_chances = np.log(means.clip(min=1e-30) / counts.clip(min=1)).cumsum(axis=1)
    totals = np.exp(log_chances - log_chances.max(axis=1, keepdims=True)).cumsum(axis=1)
    greys = np.ceil(counts * (255 * photon) - 0.5).clip(0, 255)
    return noise_table(greys, totals[:, :-1] / totals[:, -1:])


class ImpulseNoise(Corruption):
    """Values stuck at 0 or 255, as from bit errors."""

    name = "impulse_noise"
    parameters = Parameters(share=(0, 0.03, 0.06, 0.09, 0.17, 0.27))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        draws = words(image.shape, rng)
        for (share,) in settings:
            each = round(WORDS * share / 2)
            is_salt, is_not_pepper = draws > WORDS - 1 - each, draws >= each
            peppered = image * is_not_pepper.view(np.uint8)
            yield peppered | (is_salt.view(np.uint8) * 255)
