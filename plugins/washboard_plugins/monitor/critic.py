"""A small network that reads a segmenter's inner layers and says what each pixel really is.

It learns what the model would have said of the clean frame, from what the model makes of a
perturbed one. So it knows the marks that noise, darkness or an attack leave on the features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from washboard_plugins.monitor.learning import resized, seeded

_CELL = 4  # The critic judges squares of this many input pixels a side.
_WIDTH = 32
_PICTURE_CHANNELS = 7
_LEAST_LOG_PROBABILITY = -10


@dataclass(frozen=True)
class Evidence:
    """All that the critic sees of a batch of frames, as NxCxHxW tensors."""

    log_probabilities: Tensor
    """The model's own, on the grid of cells."""
    picture: Tensor
    """Each part's colour, graininess and height in the frame, on a grid half as fine."""
    maps: list[Tensor]
    """The model's feature maps, none of them finer than the picture."""

    @classmethod
    def of(cls, pixels: Tensor, scores: Tensor, maps: Sequence[Tensor]) -> Self:
        """Gather it from one frame's pixels, class scores and feature maps."""
        cells = _pooled(pixels, _CELL)
        picture = _picture(pixels, cells)
        # One pixel stands for its cell, since a mean would hide the speckle of a noisy mask.
        mode = "nearest-exact" if scores.shape[3] > cells.shape[3] else "bilinear"
        scores = functional.interpolate(scores, cells.shape[2:], mode=mode)
        is_softmax = bool((scores >= 0).all() and ((scores.sum(1) - 1).abs() < 1e-2).all())
        logits = (scores + 1e-9).log() if is_softmax else scores
        pooled = [_pooled(layer, round(layer.shape[3] / picture.shape[3])) for layer in maps]
        return cls(logits.log_softmax(1).clamp(min=_LEAST_LOG_PROBABILITY), picture, pooled)

    @classmethod
    def joined(cls, frames: Sequence[Self]) -> Self:
        """Make a float32 batch of frames that have one size."""
        log_probabilities, picture, *maps = (
            torch.cat(parts).to(torch.float32, memory_format=torch.channels_last)
            for parts in zip(*(frame.tensors for frame in frames), strict=True)
        )
        return cls(log_probabilities, picture, maps)

    @property
    def tensors(self) -> list[Tensor]:
        return [self.log_probabilities, self.picture, *self.maps]

    def compact(self) -> Self:
        """Return it in half the memory, to keep for training."""
        log_probabilities, picture, *maps = (tensor.bfloat16() for tensor in self.tensors)
        return type(self)(log_probabilities, picture, maps)


class Critic(nn.Module):
    """Corrects the model's log-probabilities: it scales them by its trust, and adds its own."""

    scales: Tensor

    def __init__(self, channels: Sequence[int], classes: int, seed: int = 0) -> None:
        super().__init__()
        with seeded(seed):
            self.laterals = nn.ModuleList(nn.Conv2d(count, _WIDTH, 1) for count in channels)
            self.intake = nn.Conv2d(classes + _PICTURE_CHANNELS, _WIDTH, 1)
            self.near = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=1)
            self.whole = nn.Sequential(
                nn.Conv2d(_WIDTH, 2 * _WIDTH, 1), nn.ReLU(), nn.Conv2d(2 * _WIDTH, _WIDTH, 1)
            )
            self.far = nn.Conv2d(_WIDTH, _WIDTH, 3, padding=2, dilation=2)
            self.verdict = nn.Conv2d(_WIDTH, 1 + classes, 1)
        self.classes = classes
        self.register_buffer("scales", torch.ones(len(channels)))

    def forward(self, evidence: Evidence) -> Tensor:
        """Return logits for each cell's true class."""
        own = evidence.log_probabilities
        state = self.intake(torch.cat([_pooled(own.exp(), 2), evidence.picture], 1))
        for lateral, maps, scale in zip(self.laterals, evidence.maps, self.scales, strict=True):
            state = state + resized(lateral(maps) / scale, state.shape[2:])
        state = state.relu()
        state = state + self.near(state).relu()
        state = (state + self.whole(state.mean((2, 3), keepdim=True))).relu()
        state = state + self.far(state).relu()
        verdict = resized(self.verdict(state), own.shape[2:])
        # Trust can be negative, since an attacked model is surest of what is wrong.
        trust = 2 * verdict[:, :1].sigmoid() - 0.5
        return trust * own + verdict[:, 1:]


def black_cells(pixels: Tensor) -> Tensor:
    """Return a mask of the cells in which every pixel is pure black."""
    return _pooled(pixels.sum(1, keepdim=True), _CELL) <= 0


def _picture(pixels: Tensor, cells: Tensor) -> Tensor:
    """Describe the frame relative to its own exposure, so that day and dusk look alike."""
    contrast = cells.std() + 0.01
    colour = (cells - cells.mean()) / contrast
    smooth = functional.interpolate(_pooled(pixels, 2), pixels.shape[2:])
    grain = _pooled((pixels - smooth).abs(), _CELL) / contrast
    rows = torch.linspace(-1, 1, cells.shape[2], device=cells.device)
    height = rows[:, None].expand_as(cells[:, :1])
    return _pooled(torch.cat([colour, height, (grain + 0.01).log() / 2 + 1], 1), 2)


def _pooled(maps: Tensor, factor: int) -> Tensor:
    return maps if factor <= 1 else functional.avg_pool2d(maps, factor, ceil_mode=True)
