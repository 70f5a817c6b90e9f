"""The demo's model."""

import torch
from torch import nn


class Pilot(nn.Module):
    """A steering angle in degrees, from a 40x80 frame."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 12, 5, 2),
            nn.ReLU(),
            nn.Conv2d(12, 24, 3, 2),
            nn.ReLU(),
            nn.Conv2d(24, 24, 3, 2),
            nn.ReLU(),
            nn.Flatten(),
            nn.Linear(24 * 3 * 8, 48),
            nn.ReLU(),
            nn.Linear(48, 1),
        )

    def forward(self, frames: torch.Tensor) -> torch.Tensor:
        return self.layers(frames * 2 - 1) * 20
