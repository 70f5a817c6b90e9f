from typing import Any

import cv2
import numpy as np
import pytest
import torch
from torch import nn

import washboard as wb
from washboard.registry import Registry
from washboard.suite.conditions import expand
from washboard.suite.sections import Sections
from washboard_plugins.tasks.classification.task import Classification


class Held(wb.Model):
    name = "held"
    function: Any

    def load(self, task, device):
        kind = wb.TorchNetwork if isinstance(self.function, nn.Module) else wb.Network
        return kind(self.function, device="cpu")


@pytest.fixture
def subject_of():
    def load(function, task=None, **preprocessing):
        return wb.Subject.load(Held(function=function, **preprocessing), task or Classification())

    return load


@pytest.fixture
def classifier():
    torch.manual_seed(0)
    convolutions = (
        nn.Conv2d(3, 8, 3, 2),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.Conv2d(8, 8, 3),
        nn.Tanh(),
    )
    return nn.Sequential(
        *convolutions, nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(72, 5)
    ).eval()


@pytest.fixture
def scenes():
    """Smooth pictures that reach both black and white."""
    rng = np.random.default_rng(0)
    images = [cv2.resize(rng.normal(128, 110, (5, 6, 3)), (40, 32)) for _ in range(5)]
    return [
        wb.Scene(str(i), image.clip(0, 255).astype(np.uint8), label=i)
        for i, image in enumerate(images)
    ]


@pytest.fixture
def losses():
    def of(subject, scenes):
        inputs = list(map(subject.prepare, scenes))
        nothing = [torch.zeros(scene.image.shape) for scene in scenes]
        return subject.loss(inputs, nothing, [scene.label for scene in scenes]).detach()

    return of


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, batch):
        return self.function(batch)


@pytest.fixture
def layer():
    """Make a module of a function."""
    return Apply


@pytest.fixture(scope="session")
def registry():
    return Registry()


@pytest.fixture
def attack(registry):
    """Build a perturbation as a suite would, for a subject's task."""

    def build(subject, name="auto", **options):
        entry = {"type": name, **options}
        return next(expand(Sections(registry, subject.task), entry)).perturbation

    return build


@pytest.fixture
def records():
    def of(subject, scenes):
        scenes = list(scenes)
        predictions = subject.predict(list(map(subject.prepare, scenes)))
        return list(map(subject.task.record, predictions, [scene.label for scene in scenes]))

    return of
