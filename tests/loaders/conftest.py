import cv2
import numpy as np
import pytest

import washboard as wb


@pytest.fixture
def photo():
    """Detail at several scales, so that a wrong filter or crop shows."""
    rng = np.random.default_rng(0)
    layers = [cv2.resize(rng.random((n, n, 3)), (131, 97)) for n in (3, 12, 50)]
    return (np.mean(layers, axis=0) * 255).astype(np.uint8)


@pytest.fixture
def through():
    """Load a model and return it, the input that it gets for an image, and its prediction."""

    def run(model, task, image):
        subject = wb.Subject.load(model, task, "cpu")
        prepared = subject.prepare(wb.Scene("a", image))
        with subject.network.running():
            [prediction] = subject.predict([prepared])
        return subject, subject.preprocessing.batch([prepared.image]), prediction

    return run


@pytest.fixture
def gradient():
    import torch

    def of(subject, image, label):
        delta = torch.zeros(image.shape, requires_grad=True)
        with subject.network.running():
            loss = subject.loss([subject.prepare(wb.Scene("a", image))], [delta], [label])
        return torch.autograd.grad(loss.sum(), delta)[0]

    return of
