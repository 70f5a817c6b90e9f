"""The small decoder that rebuilds a frame from the model's feature maps (Bär et al., 2022)."""

import math
from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import washboard as wb
from washboard_plugins._memory import Memory
from washboard_plugins.monitor.learning import Descent, magnitudes, resized, seeded, shuffled

MapsAndPixels: TypeAlias = tuple[list[Tensor], Tensor]
"""A frame's feature maps, and its 1x3xHxW pixels."""

_WIDTH = 32
_ZOOM = 4
_SCALE_FRAMES = 16
_CACHE_MEGABYTES = 1024


class Decoder(nn.Module):
    """Sums the maps from coarse to fine, and paints a 4x4 patch for each cell of a quarter-size grid."""

    scales: Tensor

    def __init__(self, channels: Sequence[int], seed: int = 0) -> None:
        super().__init__()
        with seeded(seed):
            self.laterals = nn.ModuleList(nn.Conv2d(count, _WIDTH, 1) for count in channels)
            self.blends = nn.ModuleList(_convolution(_WIDTH, _WIDTH) for _ in channels)
            self.paint = _convolution(_WIDTH, 3 * _ZOOM**2)
        self.channels = list(channels)
        self.register_buffer("scales", torch.ones(len(channels)))

    def forward(self, maps: Sequence[Tensor], size: wb.Size) -> Tensor:
        height, width = size
        fused = None
        for index in reversed(range(len(maps))):
            lateral = self.laterals[index](maps[index] / self.scales[index])
            fused = lateral if fused is None else lateral + resized(fused, lateral.shape[2:])
            fused = fused + functional.leaky_relu(self.blends[index](fused))
        assert fused is not None
        grid = math.ceil(height / _ZOOM), math.ceil(width / _ZOOM)
        patches = self.paint(resized(fused, grid))
        return functional.pixel_shuffle(patches, _ZOOM)[..., :height, :width] / 4 + 0.5


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def train(
    decoder: Decoder,
    example: Callable[[int], MapsAndPixels],
    count: int,
    *,
    steps: int,
    seed: int,
    advance: Callable[[int], None],
) -> None:
    """Minimise the mean squared error, on one of `count` frames at each step."""
    memory = Memory(_CACHE_MEGABYTES)

    def fetch(position: int) -> MapsAndPixels:
        # The encoder is frozen, so a frame's maps never change.
        return memory.get(position, lambda: example(position), lambda made: (*made[0], made[1]))

    def loss(maps: list[Tensor], pixels: Tensor) -> Tensor:
        return functional.mse_loss(decoder(maps, pixels.shape[2:]), pixels)

    order = shuffled(count, steps, np.random.default_rng(seed))
    decoder.scales.copy_(magnitudes([fetch(position)[0] for position in order[:_SCALE_FRAMES]]))
    descent = Descent(decoder, steps, largest_gradient=0.05)
    for position in order:
        descent.step(loss, *fetch(position))
        advance(1)
