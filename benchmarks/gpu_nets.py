"""Small models for gpu.py. Each finds a coloured block, with a little help from learnt layers."""

import torch
from torch import nn
from torch.nn import functional


class Segmenter(nn.Module):
    """Scores each pixel as red, green, blue or background."""

    def __init__(self):
        super().__init__()
        self.fine = nn.Sequential(nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.ReLU())
        self.coarse = nn.Sequential(nn.Conv2d(8, 8, 2, 2), nn.ReLU())
        self.head = nn.Conv2d(8, 4, 1)

    def forward(self, images):
        colours = 30 * (images - images.mean(1, keepdim=True))
        scores = torch.cat([colours, torch.full_like(colours[:, :1], 1.5)], 1)
        learnt = self.head(self.coarse(self.fine(images)))
        return scores + functional.interpolate(learnt, size=(images.shape[2], images.shape[3]))


class Classifier(Segmenter):
    def forward(self, images):
        return functional.avg_pool2d(super().forward(images)[:, :3], 4).amax((2, 3))


class Detector(Segmenter):
    def forward(self, images):
        scores = functional.avg_pool2d(super().forward(images)[:, :3], 4)
        weights = (3 * scores).flatten(2).softmax(2).view_as(scores)
        rows, columns = (4 * torch.arange(n, device=images.device) + 2 for n in scores.shape[2:])
        x, y = (weights.sum(2) * columns).sum(2), (weights.sum(3) * rows).sum(2)
        boxes = torch.stack([x - 8, y - 8, x + 8, y + 8], 2)
        chances = (scores.amax((2, 3)) - 1.5).sigmoid()
        labels = torch.arange(3, device=images.device)
        pairs = zip(boxes, chances, strict=True)
        return [{"boxes": found, "scores": sure, "labels": labels} for found, sure in pairs]


class Pilot(Segmenter):
    def forward(self, images):
        weights = (2 * super().forward(images)[:, :3].amax(1).mean(1)).softmax(1)
        return (weights * torch.arange(-23.5, 24, device=images.device)).sum(1)


class PilotWithMemory(Pilot):
    """Takes two frames and a speed, and smooths its answers."""

    def __init__(self):
        super().__init__()
        self.register_buffer("angle", torch.zeros(1), persistent=False)

    def forward(self, frames, speed):
        self.angle = (self.angle + super().forward(frames.mean(1)) + speed / 100) / 2
        return self.angle
