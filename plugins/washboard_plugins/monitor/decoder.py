"""The small decoder that rebuilds a frame from the model's feature maps (Bär et al., 2022)."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import washboard as wb
from washboard_plugins._memory import Memory

Example: TypeAlias = tuple[list[Tensor], Tensor]
"""A frame's feature maps, and its 1x3xHxW pixels."""

_WIDTH = 32
_ZOOM = 4
_LEARNING_RATE = 4e-3
_SCALE_FRAMES = 16
_CACHE_MEGABYTES = 1024


class Decoder(nn.Module):
    """Sums the maps from coarse to fine, and paints a 4x4 patch for each cell of a quarter-size grid."""

    scales: Tensor

    def __init__(self, channels: Sequence[int], seed: int = 0) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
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
            fused = lateral if fused is None else lateral + _resized(fused, lateral.shape[2:])
            fused = fused + functional.leaky_relu(self.blends[index](fused))
        assert fused is not None
        patches = self.paint(_resized(fused, (-(-height // _ZOOM), -(-width // _ZOOM))))
        return functional.pixel_shuffle(patches, _ZOOM)[..., :height, :width] / 4 + 0.5


def _convolution(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1)


def _resized(maps: Tensor, size: Sequence[int]) -> Tensor:
    same = tuple(maps.shape[2:]) == tuple(size)
    return maps if same else functional.interpolate(maps, tuple(size), mode="bilinear")


def train(
    decoder: Decoder,
    example: Callable[[int], Example],
    count: int,
    *,
    steps: int,
    seed: int,
    advance: Callable[[int], None],
) -> None:
    """Minimise the mean squared error, on one of `count` frames at each step."""
    rng, memory = np.random.default_rng(seed), Memory(_CACHE_MEGABYTES)

    def fetch(position: int) -> Example:  # the encoder is frozen, so a frame's maps never change
        return memory.get(
            position, lambda: example(int(position)), lambda made: (*made[0], made[1])
        )

    order = np.concatenate([rng.permutation(count) for _ in range(-(-steps // count))])[:steps]
    powers = [[maps.square().mean() for maps in fetch(at)[0]] for at in order[:_SCALE_FRAMES]]
    decoder.scales.copy_(torch.tensor(powers).mean(0).sqrt().clamp(min=1e-6))
    optimiser = torch.optim.Adam(decoder.parameters(), betas=(0.9, 0.99))
    for step, position in enumerate(order):
        done = (step + 0.5) / steps
        optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(20 * done, 1 - done)
        maps, pixels = fetch(position)
        with torch.enable_grad():
            loss = functional.mse_loss(decoder(maps, pixels.shape[2:]), pixels)
            if not loss.isfinite():
                raise wb.InputError(
                    "The decoder's loss is not finite. Check that the model's feature maps are, "
                    "or name other layers with --layer."
                )
            optimiser.zero_grad()
            loss.backward()
        nn.utils.clip_grad_norm_(decoder.parameters(), 0.05)
        optimiser.step()
        advance(1)
