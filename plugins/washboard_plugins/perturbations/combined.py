"""Colour shifts, blur, noise and distortion together, as Shen et al. (2021) combine them."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    field_validator,
    model_validator,
)

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._random import add_noise, normal
from washboard_plugins.perturbations._series import Series
from washboard_plugins.perturbations.blur import blur, sigma_of
from washboard_plugins.perturbations.channels import HSV, RGB, shift
from washboard_plugins.perturbations.distortion import Focal, lens

Alpha = Annotated[float, Field(ge=-1, le=1, description="Negative is darker, positive lighter.")]

_PUBLISHED = (
    (-0.1180, 0.4343, 0.1445, 0.3040, -0.2600, 0.1816, 3, 10, 17),
    (0.0420, -0.5085, 0.3695, -0.0570, -0.1978, -0.4526, 27, 7, 68),
    (0.1774, -0.1150, 0.1299, -0.0022, -0.2119, -0.0747, 1, 6, 86),
    (-0.2599, -0.0166, -0.2702, -0.4273, 0.0238, -0.2321, 5, 8, 8),
    (-0.2047, 0.0333, 0.3342, -0.4400, 0.2513, 0.0013, 35, 6, 1),
    (-0.6613, -0.0191, 0.3842, 0.3568, 0.5522, 0.0998, 21, 3, 37),
)


class Row(wb.Options):
    """One combination. What it leaves out stays as it is."""

    red: Alpha = 0
    green: Alpha = 0
    blue: Alpha = 0
    hue: Alpha = 0
    saturation: Alpha = 0
    value: Alpha = 0
    blur_kernel: int = Field(1, ge=1, le=1001)
    noise: NonNegativeFloat = 0
    distortion: NonNegativeFloat = 0

    @field_validator("blur_kernel")
    @classmethod
    def _odd(cls, size: int) -> int:
        if size % 2 == 0:
            raise ValueError(f"a kernel's size is odd. Use {size - 1} or {size + 1}")
        return size

    @classmethod
    def of(cls, *values: float) -> Self:
        return cls.model_validate(dict(zip(cls.model_fields, values, strict=True)))

    @classmethod
    def drawn(cls, rng: wb.Rng) -> Self:
        """A random row with about the spread of the published ones."""
        alphas = rng.normal(0, 0.3, 6).clip(-1, 1).round(4).tolist()
        radius, noise, distortion = rng.integers([19, 11, 101]).tolist()
        return cls.of(*alphas, 2 * radius + 1, noise, distortion)

    def changes(self) -> Iterator[str]:
        """Each thing that it does, in words."""
        for channel in RGB + HSV:
            alpha = getattr(self, channel)
            if alpha:
                yield f"{channel} {100 * abs(alpha):.3g}% of the way {'up' if alpha > 0 else 'down'}"
        if self.blur_kernel > 1:
            yield f"a blur kernel of {self.blur_kernel} pixels"
        if self.noise:
            yield f"noise of {self.noise:g} grey levels"
        if self.distortion:
            yield f"lens distortion {self.distortion:g}"

    def shifted(self, planes: Sequence[wb.Array], channels: Sequence[str]) -> wb.Image:
        pairs = zip(planes, channels, strict=True)
        return cv2.merge([shift(plane, name, getattr(self, name)) for plane, name in pairs])


class Combined(Series):
    """Colour shifts, blur, noise and distortion at once. Each level is one row of settings."""

    name = "combined"
    levels = (1, 2, 3, 4, 5, 6)
    levels_only = True
    factor_per_level = True
    unit = "row"

    rows: tuple[Row, ...] | None = Field(
        None, min_length=1, description="Your own rows, instead of the six published ones."
    )
    random: PositiveInt | None = Field(None, le=10_000, description="Draw this many rows instead.")
    seed: NonNegativeInt = Field(0, description="Decides the random rows.")
    focal: Focal = 1000

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.rows and self.random:
            raise ValueError("give `rows` or `random`, not both")
        if self.seed and not self.random:
            raise ValueError("`seed` decides random rows. Say how many with `random`")
        return self

    @cached_property
    def table(self) -> tuple[Row, ...]:
        """The row of each level."""
        if self.random:
            rng = np.random.default_rng(self.seed)
            return tuple(Row.drawn(rng) for _ in range(self.random))
        return self.rows or tuple(Row.of(*values) for values in _PUBLISHED)

    def standard_levels(self) -> tuple[float, ...]:
        return tuple(range(1, len(self.table) + 1))

    def describe(self, strength: float) -> str:
        changes = ", ".join(self._row(strength).changes())
        return f"Several changes at once: {changes}." if changes else "No change."

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        planes, field = cv2.split(image), normal(image.shape, rng)
        for level in strengths:
            row = self._row(level)
            out = row.shifted(planes, RGB)
            if row.hue or row.saturation or row.value:  # the round trip alone loses detail
                out = row.shifted(cv2.split(cv2.cvtColor(out, cv2.COLOR_RGB2HSV)), HSV)
                out = cv2.cvtColor(out, cv2.COLOR_HSV2RGB)
            out = add_noise(blur(out, sigma_of(row.blur_kernel)), field, row.noise)
            if row.distortion:
                out = lens(tools.size_of(out), row.distortion, self.focal).view(out)
            yield out

    def warp(self, size: wb.Size, strength: float, rng: wb.Rng) -> wb.Warp | None:
        distortion = self._row(strength).distortion if strength else 0
        return lens(size, distortion, self.focal).warp if distortion else None

    def _row(self, level: float) -> Row:
        return self.table[int(level) - 1]
