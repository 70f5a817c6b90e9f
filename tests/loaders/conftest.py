import cv2
import numpy as np
import pytest

import washboard as wb
from washboard import tools


@pytest.fixture
def photo():
    """Detail at several scales, so that a wrong filter or crop shows."""
    rng = np.random.default_rng(0)
    layers = [cv2.resize(rng.random((n, n, 3)), (131, 97)) for n in (3, 12, 50)]
    return (np.mean(layers, axis=0) * 255).astype(np.uint8)


@pytest.fixture(scope="session")
def photos(shared):
    """Real images that are 359x640, 473x500 and 640x226."""
    folder = shared / "data/detection/coco128/images/train2017"
    return [tools.read_image(folder / f"{number:012}.jpg") for number in (415, 581, 472)]


@pytest.fixture
def predict():
    """Load a model, and return it with its prediction for each image."""

    def run(model, task, images):
        subject = wb.Subject.load(model, task, "cpu")
        inputs = [subject.prepare(wb.Scene("a", image)) for image in images]
        with subject.network.running():
            return subject, subject.predict(inputs)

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
