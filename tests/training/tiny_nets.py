"""Models small enough to train in a test."""

import torch
from torch import nn


class Pilot(nn.Module):
    """With batch norm and dropout, which a resumed training must also get right."""

    def __init__(self, outputs=1):
        super().__init__()
        self.head = nn.Sequential(nn.Dropout(0.05), nn.Linear(8 * 4 * 8, outputs))
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.ReLU())

    def forward(self, images):
        return 10 * self.head(self.stem(images).flatten(1))


class Viewing(Pilot):
    def forward(self, images):
        return self.head(self.stem(images).view(len(images), -1))


class Detached(Pilot):
    def forward(self, images):
        return super().forward(images).detach()


class Dense(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Flatten(), nn.Linear(3 * 16 * 32, 1))


def frozen():
    return Pilot().requires_grad_(False)


def seeded(**options):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return Pilot(**options)
