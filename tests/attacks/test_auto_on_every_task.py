"""What `auto` promises whatever the task, seen from the model's side."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

import washboard as wb
from support import frames, suite
from washboard_plugins.tasks.classification.task import Classification
from washboard_plugins.tasks.detection.task import Detection
from washboard_plugins.tasks.segmentation.task import Segmentation
from washboard_plugins.tasks.steering.task import Steering

STEERING = Steering(model={"unit": "degrees"})


class Detector(nn.Module):
    """Scores three classes for each of 4x5 boxes."""

    def __init__(self):
        super().__init__()
        self.scores = nn.Conv2d(3, 3, 8, 8)

    def forward(self, batch):
        corners = torch.cartesian_prod(torch.arange(4.0), torch.arange(5.0)).flip(1) * 8
        boxes = torch.cat([corners, corners + 8], 1).repeat(3, 1)
        labels = torch.arange(3).repeat_interleave(20)
        scores = (self.scores(batch - 0.5) * 12 - 3).sigmoid().flatten(1)
        return [{"boxes": boxes, "scores": row, "labels": labels} for row in scores]


def model_and_task(name):
    torch.manual_seed(0)
    features = nn.Conv2d(3, 6, 3, padding=1), nn.Tanh()
    pooled = *features, nn.AvgPool2d(8), nn.Flatten()
    return {
        "classification": (nn.Sequential(*pooled, nn.Linear(120, 7)), Classification()),
        "steering": (nn.Sequential(*pooled, nn.Linear(120, 1)), STEERING),
        "segmentation": (nn.Sequential(*features, nn.Conv2d(6, 3, 1, bias=False)), Segmentation()),
        "detection": (Detector(), Detection(model={"classes": ["a", "b", "c"]})),
    }[name]


TASKS = ["classification", "steering", "segmentation", "detection"]


def self_labelled(subject, scene):
    [prediction] = subject.predict([subject.prepare(scene)])
    return replace(scene, label=subject.task.as_label(prediction))


@pytest.fixture
def quick_auto(attack):
    """The task's whole ensemble, on a small budget."""

    def build(subject, steps=8):
        members = [
            {"type": member.name, "steps" if member.needs_gradients else "queries": steps}
            for member in attack(subject).members
        ]
        return attack(subject, members=members)

    return build


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("epsilon", [0.5, 76.5, 255])
def test_no_input_leaves_the_ball_or_the_range(subject_of, quick_auto, scenes, task, epsilon):
    model, seen = model_and_task(task), []
    model[0].register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0].detach()))
    subject = subject_of(*model, mean=0.4, std=0.2)
    scene = self_labelled(subject, scenes[0])
    [attacked] = quick_auto(subject).perturb([scene], [epsilon], subject)
    subject.predict([subject.prepare(attacked)])
    pixels = (torch.cat(seen).permute(0, 2, 3, 1).numpy() * 0.2 + 0.4) * 255
    assert -1e-3 <= pixels.min() <= pixels.max() <= 255 + 1e-3
    assert 0.9 * epsilon < np.abs(pixels - scene.image).max() <= epsilon + 1e-3


def test_a_function_that_takes_8_bits_stays_in_the_ball(subject_of, quick_auto, scenes):
    seen = []

    def steer(images):
        seen.extend(images)
        return np.array([image[:, :20].mean() - image[:, 20:].mean() for image in images])

    subject = subject_of(steer, STEERING, input="uint8")
    list(quick_auto(subject).perturb([replace(scenes[0], label=0.0)], [3.75], subject))
    assert np.abs(np.array(seen, int) - scenes[0].image).max() == 3


@pytest.mark.parametrize("task", TASKS)
def test_a_result_depends_on_its_sample_alone(subject_of, quick_auto, scenes, task):
    subject = subject_of(*model_and_task(task))
    scenes = [self_labelled(subject, scene) for scene in scenes[:2]]
    auto, state = quick_auto(subject, steps=4), torch.get_rng_state()
    *_, together = auto.perturb(scenes, [0.25, 0.5], subject)
    [alone] = auto.perturb(scenes[1:], [0.5], subject)
    assert alone.delta.any()
    np.testing.assert_array_equal(together.delta, alone.delta)
    assert torch.equal(state, torch.get_rng_state())


def test_steering_is_pushed_to_the_worse_side(subject_of, attack, quick_auto, records, layer):
    # The error rises faster towards the positive side at first, but levels off there.
    def angle(batch):
        shift = (batch.mean((1, 2, 3)) - 128 / 255) * 255
        return torch.where(shift > -0.5, 2 * (shift + 0.5).tanh(), shift + 0.5)

    subject = subject_of(layer(angle), STEERING)
    grey = wb.Scene("grey", np.full((8, 8, 3), 128, np.uint8), label=0.0)
    plugins = quick_auto(subject), attack(subject, "pgd")
    auto, pgd = (next(plugin.perturb([grey], [8], subject)) for plugin in plugins)
    angles = [record["prediction"] for record in records(subject, [auto, pgd])]
    assert angles == pytest.approx([-7.5, 2], abs=1e-3)
    assert auto.measures["broken_by.push_negative"] == 1


def test_a_segmenter_loses_more_than_under_pgd(
    subject_of, attack, quick_auto, records, layer, scenes
):
    model, task = model_and_task("segmentation")
    plain = subject_of(model, task, mean=0.5, std=0.2)
    loud = subject_of(nn.Sequential(model, layer(lambda x: x * 1000)), task, mean=0.5, std=0.2)
    scene = self_labelled(plain, scenes[0])

    def hits(plugin, subject):
        return records(subject, plugin.perturb([scene], [4], subject))[0]["hits"].sum()

    under_auto = hits(quick_auto(plain, 20), plain)
    assert 0 < under_auto < 0.97 * hits(attack(plain, "pgd"), plain)
    assert hits(quick_auto(loud, 20), loud) == pytest.approx(under_auto, rel=0.01)


def test_objects_vanish_appear_and_change_class(subject_of, attack, scenes):
    subject = subject_of(*model_and_task("detection"))
    scene = self_labelled(subject, scenes[0])

    def sure_boxes(member):
        auto = attack(subject, members=[{"type": member, "steps": 10}])
        found = self_labelled(subject, next(auto.perturb([scene], [32], subject))).label
        return {(*box, name) for box, name in zip(found.boxes, found.classes, strict=True)}

    before = {
        (*box, name) for box, name in zip(scene.label.boxes, scene.label.classes, strict=True)
    }
    assert len(sure_boxes("vanish")) < len(before) / 3
    assert len(sure_boxes("appear")) > 2 * len(before) > 0
    renamed = sure_boxes("relabel")
    places = {box[:4] for box in before}
    assert len({box[:4] for box in renamed - before} & places) > len(places) / 2
    assert len(renamed & before) < len(before) / 2


class Mean(nn.Module):
    def forward(self, batch):
        return batch.mean((1, 2, 3)) * 255


def test_a_plugin_adds_a_member_with_public_names_alone(tmp_path):
    class Darken(wb.Attack):
        """Darken every pixel, by far more than is allowed."""

        name = "darken"
        tasks = ("steering",)
        needs_gradients = False

        def attack(self, search):
            search.query(-np.ones((1, *search.scene.image.shape)))

    images = [(np.full((8, 8, 3), 100, np.uint8), 101)]
    alone = {"type": "auto", "strengths": [4], "members": ["darken"]}
    scenarios = {"s": [alone, {"type": "auto", "as": "default", "strengths": [0]}]}
    options = {"model": Mean(), "dataset": images, "plugins": [Darken], "progress": False}
    results = wb.run(suite(scenarios=scenarios), out=tmp_path, **options)
    assert results.score("auto@4", "mae") == pytest.approx(5, abs=1e-3)
    assert results.conditions["auto@4"].measures["broken_by.darken"] == 1
    assert "broken_by.darken" in results.conditions["default@0"].measures


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (["vanish"], "vanish is for detection, not steering"),
        (["sqare"], "Did you mean 'square'"),
        ([{"type": "square", "steps": 3}], "steps"),
    ],
)
def test_a_wrong_member_is_refused(subject_of, attack, members, message):
    with pytest.raises(wb.InputError, match=message):
        attack(subject_of(Mean(), STEERING), members=members)


def test_a_model_without_gradients_is_queried_and_flagged(tmp_path):
    def steer(batch):
        return batch.mean((1, 2, 3)) * 255

    members = ["push_positive", {"type": "square", "queries": 40}]
    scenarios = {"s": [{"type": "auto", "strengths": [8], "members": members}]}
    results = wb.run(suite(scenarios=scenarios), model=steer, dataset=frames(2), out=tmp_path)
    assert results.score("auto@8", "mae") > results.score("clean", "mae") + 4
    assert any("no gradient to follow" in finding for finding in results.findings)
