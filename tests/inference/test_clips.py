"""A model with history or state scores as a plain loop over each clip does."""

import numpy as np
import pytest

import washboard as wb
from support import Project, frames, predictions

CODE = """
from collections import deque
import torch

def angle(batch):
    return (batch[..., 16:].mean((-3, -2, -1)) - batch[..., :16].mean((-3, -2, -1))) * 255

def smoothed():
    last = deque(maxlen=3)
    def function(batch):
        last.append(angle(batch))
        return sum(last) / len(last)
    return function

class Smoothed(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.last = []

    def forward(self, batch):
        self.last = [*self.last[-2:], angle(batch)]
        return sum(self.last) / len(self.last)

class Windowed(torch.nn.Module):
    def forward(self, frames):
        return angle(frames) @ torch.tensor([0.2, 0.3, 0.5])
"""
CLIPS = [range(5), range(5, 6), range(6, 13)]
LABELS = np.linspace(-20, 20, 13)
MODELS = {
    "function": {"type": "callable", "factory": "m.py:smoothed", "stateful": True},
    "module": {"type": "torch", "factory": "m.py:Smoothed", "stateful": True},
    "history": {"type": "torch", "factory": "m.py:Windowed", "history": 3},
}
PLAIN = {"type": "callable", "function": "m.py:angle"}
CHAIN = {"type": "chain", "steps": ["blur/2", "snow/1"]}
CONDITIONS = ["fog/3", "noise/2", "distortion/2", "frozen_frames/5", CHAIN]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("clips"), 13)
    (project.folder / "m.py").write_text(CODE)
    rows = [f"{at:03}.png,{LABELS[at]},{clip[0]}" for clip in CLIPS for at in clip]
    (project.folder / "labels.csv").write_text("\n".join(["image,angle,group", *rows]))
    return project


def write(project, model, conditions=CONDITIONS, sequence=True):
    dataset = {"type": "csv", "path": "labels.csv", "images": "images", "sequence": sequence}
    dataset |= {"group_column": "group", "camera": {"fps": 10}}
    unit = {"unit": "degrees"}
    project.write(dataset=dataset | unit, model=model | unit, scenarios={"all": conditions})


def answer(kind, angles):
    """What a model of this kind says once it has seen frames with these angles."""
    if kind == "history":
        return np.dot([angles[0], angles[0], *angles][-3:], [0.2, 0.3, 0.5])
    return np.mean(angles[-3:])


@pytest.fixture(scope="module")
def angles(project):
    """Each frame's own angle under each condition, from a model without memory."""
    write(project, PLAIN)
    found = predictions(project.run("plain", progress=False))
    return {condition: list(by_sample.values()) for condition, by_sample in found.items()}


@pytest.mark.parametrize(
    ("kind", "workers", "batch_size", "shards"),
    [
        ("function", 1, 1, 1),
        ("function", 2, None, 3),
        ("module", 3, 4, 1),
        ("history", 3, 4, 1),
        ("history", 1, 1, 2),
    ],
)
def test_every_condition_equals_the_loop(
    project, angles, tmp_path, kind, workers, batch_size, shards
):
    write(project, MODELS[kind])
    options = {"workers": workers, "batch_size": batch_size, "progress": False}
    if shards == 1:
        results = project.run(tmp_path / "out", **options)
    else:
        parts = [tmp_path / str(index) for index in range(1, shards + 1)]
        for part in parts:
            project.run(part, shard=f"{part.name}/{shards}", **options)
        results = wb.merge(*parts, out=tmp_path / "out")
    found = predictions(results)
    assert found.keys() == angles.keys()
    for condition, own in angles.items():
        expected = [answer(kind, own[clip[0] : at + 1]) for clip in CLIPS for at in clip]
        assert list(found[condition].values()) == pytest.approx(expected, abs=1e-3), condition


@pytest.mark.parametrize("kind", ["module", "history"])
def test_an_attack_equals_the_loop(project, tmp_path, kind):
    images = [image for image, _ in frames(13)]
    rightwards, expected = np.repeat([-1, 1], 16)[:, None], []
    for clip in CLIPS:
        seen = []
        for at in clip:
            error = answer(kind, [*seen, angle_of(images[at])]) - LABELS[at]
            seen.append(angle_of((images[at] + 8 * np.sign(error) * rightwards).clip(0, 255)))
            expected.append(answer(kind, seen))
    write(project, MODELS[kind], ["fgsm@8"])
    found = predictions(project.run(tmp_path, workers=2, progress=False))["fgsm@8"]
    assert list(found.values()) == pytest.approx(expected, abs=1e-3)


def angle_of(image):
    return image[:, 16:].mean() - image[:, :16].mean()


@pytest.mark.parametrize("kind", ["function", "module"])
def test_a_run_refuses_state_that_is_not_declared(project, tmp_path, kind):
    write(project, MODELS[kind] | {"stateful": False})
    with pytest.raises(wb.InputError, match="stateful: true"):
        project.run(tmp_path)


@pytest.mark.parametrize("kind", ["function", "history"])
def test_frames_in_no_order_are_refused(project, tmp_path, kind):
    write(project, MODELS[kind], ["fog/3"], sequence=False)
    with pytest.raises(wb.InputError, match="sequence"):
        project.run(tmp_path)
