"""Perturbations whose strength is a severity, which sets several parameters at once."""

import math
from collections.abc import Iterator, Sequence
from typing import ClassVar

import washboard as wb
from washboard_plugins.perturbations._series import Series

Settings = Sequence[Sequence[float]]
"""A corruption's parameters, for each of the severities asked for."""


class Parameters:
    """Each parameter's value at severities 0 to 5, between which it is interpolated."""

    def __init__(self, **columns: tuple[float, ...]) -> None:
        self._rows = list(zip(*columns.values(), strict=True))

    def at(self, severity: float) -> list[float]:
        severity = min(float(severity), 5)
        below, above = self._rows[math.floor(severity)], self._rows[math.ceil(severity)]
        return [low + (high - low) * (severity % 1) for low, high in zip(below, above, strict=True)]


class Corruption(Series):
    """A perturbation whose strength is a severity from 0 to 5."""

    levels = (1, 2, 3, 4, 5)
    unit = "severity"
    parameters: ClassVar[Parameters]

    def describe(self, strength: float) -> str:
        return f"{type(self).__doc__} The severity is {strength:g}, on a scale from 0 to 5."

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        raise NotImplementedError

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        return self.corrupt(image, [self.parameters.at(strength) for strength in strengths], rng)
