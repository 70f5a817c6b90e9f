"""The changes that an attack may make. Each is HxWx3, alone or in a stack."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

import washboard as wb

_PIXELS = (-3, -2, -1)
_TINY = 1e-30


class Box:
    """The changes that keep the pixels in range and are within epsilon in the max norm."""

    def __init__(self, low: Tensor, high: Tensor, epsilon: float):
        self.low, self.high = low.clamp(min=-epsilon), high.clamp(max=epsilon)
        self.epsilon = epsilon

    def start(self, rng: wb.Rng) -> Tensor:
        noise = torch.from_numpy(uniform(rng, self.low.shape)).to(self.low.device)
        return self.project(noise * self.epsilon)

    def direction(self, gradient: Tensor) -> Tensor:
        """Return the change of size 1 that climbs fastest."""
        return gradient.sign()

    def step(self, change: Tensor, gradient: Tensor, size: float | Tensor) -> Tensor:
        return self.project(self.direction(gradient).mul_(size).add_(change))

    def project(self, change: Tensor) -> Tensor:
        """Bring a change into the region, in place."""
        return change.clamp_(self.low, self.high)


class Ball(Box):
    """The changes that keep the pixels in range and whose RMS is within epsilon."""

    def __init__(self, low: Tensor, high: Tensor, epsilon: float):
        self.low, self.high, self.epsilon = low, high, epsilon

    def direction(self, gradient: Tensor) -> Tensor:
        # The squares of a faint gradient would vanish, so it is scaled by its peak first.
        scaled = gradient / gradient.abs().amax(_PIXELS, keepdim=True).clamp(min=_TINY)
        return scaled / _rms(scaled).clamp(min=_TINY)

    def project(self, change: Tensor) -> Tensor:
        change = super().project(change)
        return change.mul_(self.epsilon / _rms(change).clamp(min=self.epsilon))


REGIONS = {"max": Box, "l2": Ball}


def uniform(rng: wb.Rng, shape: Sequence[int]) -> wb.Array:
    return rng.random(tuple(shape), np.float32) * 2 - 1


def _rms(values: Tensor) -> Tensor:
    return values.square().mean(_PIXELS, keepdim=True).sqrt()
