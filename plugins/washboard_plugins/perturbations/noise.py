"""Gaussian noise, as Shen et al. (2021) define it."""

from collections.abc import Iterator, Sequence

import washboard as wb
from washboard_plugins.perturbations._random import add_noise, normal
from washboard_plugins.perturbations._series import Series


class Noise(Series):
    """Gaussian noise, independent for each pixel and channel."""

    name = "noise"
    factor = "noise"
    levels = (20, 50, 100, 150, 200)
    unit = "sigma in grey levels"

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        field = normal(image.shape, rng)
        return (add_noise(image, field, sigma) for sigma in strengths)
