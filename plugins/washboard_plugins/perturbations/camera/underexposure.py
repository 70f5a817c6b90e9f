"""Too little light on the sensor, by the linear camera model of EMVA 1288."""

from collections.abc import Iterator, Sequence

import numpy as np

import washboard as wb
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._random import noise_table, table_draws, table_noise
from washboard_plugins.perturbations.camera._light import LEVEL_BOUNDS, LEVEL_LIGHT
from washboard_plugins.perturbations.camera._physical import Physical

_MANY_ELECTRONS = 400  # from here on, a Poisson count is as good as normal
_LEAST_NOISE = 1e-6


class Underexposure(Physical):
    """Less light on the sensor, and a gain that restores the brightness and magnifies the noise."""

    name = "underexposure"
    levels = (2, 4, 6, 8, 10)
    strength_range = (0, 14)
    unit = "stops"

    def describe(self, strength: float) -> str:
        return (
            f"Underexposure by {strength:g} stops: the sensor gets 1/{2**strength:.4g} of the light, "
            "and gain restores the brightness, which magnifies the noise."
        )

    def render(self, scene: wb.Scene, strengths: Sequence[float]) -> Iterator[wb.Scene]:
        full_well, read_noise = scene.camera.need("full_well", "read_noise", purpose=self.name)
        image = scene.pixels()
        draws = table_draws(image, scene.rng(self.name))
        for stops in strengths:
            table = _sensor_table(full_well / 2**stops, max(read_noise, _LEAST_NOISE))
            yield scene.showing(table_noise(image, table, draws))


@keep(megabytes=32)
def _sensor_table(white: float, read_noise: float) -> wb.Array:
    """Each grey level's noisy values, if a white pixel collects this many electrons."""
    from scipy.special import ndtr, pdtr

    means, bounds = white * LEVEL_LIGHT[:, None], white * LEVEL_BOUNDS
    counts = np.arange(1.5 * _MANY_ELECTRONS)
    chances = np.diff(pdtr(counts, means), prepend=0)
    few = chances @ ndtr((bounds - counts[:, None]) / read_noise)
    many = ndtr((bounds - means) / np.sqrt(means + read_noise**2))
    return noise_table(np.arange(256), np.where(means < _MANY_ELECTRONS, few, many))
