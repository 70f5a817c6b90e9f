"""What the tests of several loaders share."""

import numpy as np
import torch

import washboard as wb


def enliven(module, run, seed=0):
    """Fit a random network's batch norms to one batch, so that its outputs do not fade to nothing."""
    for part in module.modules():
        if isinstance(part, torch.nn.BatchNorm2d):
            part.momentum = 1
    with torch.no_grad():
        run(torch.rand(4, 3, 64, 64, generator=torch.Generator().manual_seed(seed)))
    return module.eval()


def label_of(task, box, image):
    return task.label(task.parse({"boxes": [box], "labels": [1]}), image.shape[:2])


def assert_same_detections(ours, boxes, scores, labels, most=50):
    """The best detections are the reference's, in any order among scores that nearly tie."""
    boxes, scores, labels = (np.asarray(part) for part in (boxes, scores, labels))
    best = np.argsort(-scores)[:most]
    assert len(best) >= 3 and np.ptp(scores[best]) > 1e-3
    np.testing.assert_allclose(ours.scores[: len(best)], scores[best], atol=1e-4)
    assert len(ours.scores[:most]) == len(best)
    for box, score, label in zip(boxes[best], scores[best], labels[best], strict=True):
        alike = (ours.classes == label) & (np.abs(ours.scores - score) < 1e-4)
        assert np.abs(ours.boxes[alike] - box).max(axis=1).min() < 0.1


def run_object(model, task, samples, folder, **keys):
    suite = {"task": task, "scenarios": {"camera": ["blur/1"]}, **keys}
    return wb.run(suite, model=model, dataset=samples, out=folder, progress=False)
