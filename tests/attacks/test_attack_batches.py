"""Attacks keep to the user's batch size, and to the device's memory."""

from dataclasses import replace

import numpy as np
import pytest
import torch


@pytest.fixture
def sizes(classifier):
    """The size of each batch that fitted into a memory with room for 3 images."""
    fitted = []

    def allocate(module, inputs):
        if len(inputs[0]) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        fitted.append(len(inputs[0]))

    classifier.register_forward_pre_hook(allocate)
    return fitted


class NotTheCpu(str):
    """A device that torch takes for the CPU, and Washboard does not."""

    __hash__ = str.__hash__

    def __eq__(self, other):
        return False

    def __ne__(self, other):
        return True


@pytest.mark.parametrize(
    "options",
    [
        {"name": "fgsm"},
        {"name": "pgd", "steps": 2},
        {"name": "square", "queries": 3},
        {"members": [{"type": "targeted", "steps": 2}, {"type": "square", "queries": 20}]},
    ],
    ids=["fgsm", "pgd", "square", "auto"],
)
@pytest.mark.parametrize(("batch_size", "largest"), [(1, 1), (3, 3), (None, 2)])
def test_batches_fit(subject_of, attack, classifier, scenes, sizes, options, batch_size, largest):
    subject = replace(subject_of(classifier), batch_size=batch_size)
    scenes = [
        replace(scene, label=int(subject.predict([subject.prepare(scene)])[0].argmax()))
        for scene in scenes[:4]
    ]
    subject.network.device = NotTheCpu("cpu")
    attacked = list(attack(subject, **options).perturb(scenes, [0.25], subject))
    assert max(sizes) == largest
    assert all(np.abs(scene.delta).max() > 0 for scene in attacked)
