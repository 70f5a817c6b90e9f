"""Random noise of a given epsilon."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

import washboard as wb
from washboard_plugins.perturbations.attacks.calibrated import Calibrated, Headroom

_MOST_MEASURED = 200


class CalibratedGaussian(Calibrated):
    """Gaussian noise whose standard deviation is epsilon, in units of 1/255."""

    name = "calibrated_gaussian"

    def changes(
        self, headrooms: Sequence[Headroom], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        for headroom in headrooms:
            noise = headroom.scene.rng(self.name).standard_normal(headroom.low.shape, np.float32)
            yield from (noise * np.float32(epsilon) for epsilon in epsilons)


class SaltAndPepper(Calibrated):
    """Sets as many values to 0 or 1 as would change a flat image by epsilon, in units of 1/255."""

    name = "salt_and_pepper"

    delta: Annotated[float, Field(ge=-0.5, le=0.5)] | Literal["measured"] = Field(
        0, description="The data's mean in [0, 1], minus 0.5; or `measured`, on up to 200 images."
    )

    @property
    def reads_other_samples(self) -> bool:
        return self.delta == "measured"

    @contextmanager
    def running(self, subject: wb.Subject, samples: wb.Samples) -> Iterator[None]:
        if self.delta == "measured":
            whole = samples.whole()
            count = len(whole.ids)
            spread = np.linspace(0, count - 1, min(count, _MOST_MEASURED)).round().astype(int)
            mean = np.mean([whole.scene(position).image.mean() for position in spread.tolist()])
            self._measured["delta"] = float(mean) / 255 - 0.5
        yield

    def changes(
        self, headrooms: Sequence[Headroom], epsilons: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Array]:
        delta = self._measured["delta"] if isinstance(self.delta, str) else self.delta
        for headroom in headrooms:
            draws = headroom.scene.rng(self.name).random(headroom.low.shape, np.float32)
            for epsilon in epsilons:
                # Salt and pepper grow from opposite ends, so a weaker level is part of a stronger.
                half = min(epsilon**2 / (0.25 + delta**2), 1) / 2
                yield np.subtract(draws >= 1 - half, draws < half, dtype=np.float32)

    @cached_property
    def _measured(self) -> dict[str, float]:
        return {}
