import cv2
import numpy as np
import PIL.Image
import pytest
import torch
from torch import nn

import washboard as wb
from support import frames, suite
from washboard_plugins.perturbations.attacks.patch import Patch
from washboard_plugins.tasks.steering.task import Steering

STEERING = Steering(model={"unit": "degrees"})


class Redness(nn.Module):
    def forward(self, batch):
        return (batch[:, 0] - batch[:, 2]).mean((1, 2)) * 100


class Samples:
    """Flat grey frames."""

    def __init__(self, levels):
        self.levels, self.ids = levels, [f"grey {level}" for level in levels]

    def scene(self, position):
        return wb.Scene(self.ids[position], np.full((24, 32, 3), self.levels[position], np.uint8))

    def whole(self):
        return self


def shown(plugin, subject, scene, share):
    return next(plugin.perturb([scene], [share], subject)).image


def test_the_strength_is_the_share_of_what_the_camera_saw(subject_of):
    subject = subject_of(Redness(), STEERING, crop={"top": 200})
    corners = set()
    for name in "abcd":
        black = wb.Scene(name, np.zeros((480, 640, 3), np.uint8))
        covered = shown(Patch(steps=0), subject, black, 0.05).any(2)
        assert covered.mean() == pytest.approx(0.05, rel=0.03)
        assert not covered[:199].any()
        corners.add(covered.argmax())
    assert len(corners) == 4


def test_each_half_is_scored_with_a_patch_from_the_other(subject_of, monkeypatch):
    def learn(start, subject, samples, positions, steps, shares):
        return np.full_like(start, 255 if list(positions) == [0, 1] else 0)

    monkeypatch.setattr("washboard_plugins.perturbations.attacks._patch_learning.learn", learn)
    subject, samples, plugin = subject_of(Redness(), STEERING), Samples([90, 91, 92, 93]), Patch()
    with plugin.running(subject, samples):
        white = [shown(plugin, subject, samples.scene(i), 0.2).max() > 100 for i in range(4)]
    assert white == [False, False, True, True]


def test_a_learnt_patch_is_printable_and_near_the_best(subject_of):
    subject, samples = subject_of(Redness(), STEERING), Samples([90, 91, 92, 93])
    plugin = Patch(steps=30, pixels=4)
    with plugin.running(subject, samples):
        saved = np.frombuffer(plugin.files()["patch.png"], np.uint8)
    blue, _, red = cv2.split(cv2.imdecode(saved, cv2.IMREAD_COLOR).astype(int))
    assert 25 <= min(red.min(), blue.min()) <= max(red.max(), blue.max()) <= 230
    assert abs((red - blue).mean()) > 0.9 * (230 - 25)


def test_a_model_whose_gradients_are_zero_is_refused(subject_of, layer):
    subject = subject_of(nn.Sequential(layer(torch.detach), Redness()), STEERING)
    with (
        pytest.raises(wb.InputError, match="would stay random"),
        Patch(steps=2).running(subject, Samples([1, 2])),
    ):
        pass


@pytest.fixture
def run(tmp_path_factory):
    def of(model, *entries):
        scenarios = {"s": [{"type": "patch", "strengths": [0.1], **entry} for entry in entries]}
        out = tmp_path_factory.mktemp("run")
        return wb.run(suite(scenarios=scenarios), model=model, dataset=frames(3), out=out)

    return of


def folder_of(images, folder):
    for index, (image, _) in enumerate(images):
        PIL.Image.fromarray(image).save(folder / f"other-{index}.png")
    return {"type": "images", "path": str(folder)}


def test_a_saved_patch_scores_the_same_on_a_model_without_gradients(run, tmp_path):
    def opaque(batch):
        return Redness()(torch.from_numpy(batch)).numpy()

    first = run(Redness(), {"learn_on": folder_of(frames(6)[3:], tmp_path), "steps": 10})
    [saved] = first.folder.rglob("*.png")
    again = run(opaque, {"image": str(saved)})
    assert again.score("patch@0.1", "mae") == pytest.approx(first.score("patch@0.1", "mae"))
    assert first.score("patch@0.1", "mae") != pytest.approx(first.score("clean", "mae"))
    with pytest.raises(wb.InputError, match="needs gradients"):
        run(opaque, {})


def test_learning_on_a_scored_image_is_refused(run, tmp_path):
    with pytest.raises(wb.InputError, match="sample 2 is also in `learn_on`"):
        run(Redness(), {"learn_on": folder_of(frames(6)[2:], tmp_path)})


@pytest.mark.parametrize(
    ("entry", "computed"),
    [
        ({"type": "patch", "steps": 1}, 1 + 4),
        ({"type": "patch", "steps": 0}, 1 + 1),
        ({"type": "salt_and_pepper", "delta": "measured"}, 1 + 4),
    ],
)
def test_what_was_learnt_from_the_data_is_redone_when_it_grows(tmp_path, entry, computed):
    keys = suite(scenarios={"s": [entry | {"levels": [1]}]})
    for count in (3, 4):
        results = wb.run(keys, model=Redness(), dataset=frames(count), out=tmp_path, reuse=True)
    assert results.evaluations.computed == computed
