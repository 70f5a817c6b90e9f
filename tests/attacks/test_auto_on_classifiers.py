"""`auto` and `apgd` against models whose true robustness can be worked out."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torchattacks
from torch import nn

import washboard as wb
from attacks.attack_kit import as_batch
from washboard_plugins.perturbations.attacks._apgd import checkpoints

QUICK = [
    {"type": "cross_entropy", "steps": 10},
    {"type": "targeted", "steps": 10},
    {"type": "square", "queries": 30},
]


def linear(classes):
    torch.manual_seed(classes)
    module = nn.Linear(3 * 6 * 6, classes, bias=False).requires_grad_(False)
    module.weight -= module.weight.mean(1, keepdim=True)
    return nn.Sequential(nn.Flatten(), module)


def answered(model, count=12):
    images = np.random.default_rng(0).integers(0, 256, (count, 6, 6, 3), np.uint8)
    scenes = [wb.Scene(str(i), image) for i, image in enumerate(images)]
    labels = model(as_batch(scenes)).argmax(1).tolist()
    return [replace(scene, label=label) for scene, label in zip(scenes, labels, strict=True)]


def provably_robust(model, scenes, epsilon):
    """For a linear model, each rival's best change is a corner of the box."""
    verdicts = []
    for pixels, scene in zip(as_batch(scenes).flatten(1), scenes, strict=True):
        leads = model[1].weight - model[1].weight[scene.label]
        corners = (pixels + leads.sign() * epsilon / 255).clamp(0, 1)
        verdicts.append(bool(((leads * corners).sum(1) <= 0).all()))
    return verdicts


@pytest.fixture
def held(attack, records):
    def of(subject, scenes, strengths, places=1, **options):
        attacked = attack(subject, **options).perturb(scenes, strengths, subject)
        return [record["rank"] <= places for record in records(subject, attacked)]

    return of


@pytest.mark.parametrize(("classes", "epsilon"), [(2, 5), (3, 4), (10, 4)])
def test_auto_finds_the_exact_robustness(subject_of, held, classes, epsilon):
    model = linear(classes)
    scenes = answered(model)
    truth = provably_robust(model, scenes, epsilon)
    assert 2 < sum(truth) < 10
    assert held(subject_of(model), scenes, [epsilon], members=QUICK) == truth


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (lambda x: (x * 255).round() / 255, None),
        (lambda x: (x * 255 + 0.5).floor_() / 255, None),
        (lambda x: (x * 255 + 0.5).to(torch.uint8) / 255, None),
        (None, lambda scores: scores * 1000),
        (None, lambda scores: (scores * 30).softmax(1)),
    ],
    ids=["rounded", "floored in place", "cast to bytes", "logits times 1000", "probabilities"],
)
def test_gradients_alone_see_through_a_mask(subject_of, held, layer, before, after):
    model = linear(3)
    scenes = answered(model)
    masked = nn.Sequential(layer(before or torch.clone), model, layer(after or torch.clone))
    found = held(subject_of(masked), scenes, [4], members=QUICK[:2])
    assert found == provably_robust(model, scenes, 4)


@pytest.mark.parametrize(
    "fault", [torch.detach, lambda x: x + (x - x).sqrt()], ids=["zero", "not finite"]
)
def test_a_useless_gradient_hands_over_to_square(subject_of, attack, records, layer, fault):
    model = linear(3)
    scenes, subject = answered(model, 6), subject_of(nn.Sequential(layer(fault), model))
    members = ["cross_entropy", {"type": "square", "queries": 600}]
    attacked = list(attack(subject, members=members).perturb(scenes, [12], subject))
    truth = provably_robust(model, scenes, 12)
    assert 0 < sum(truth) < 6
    assert [record["rank"] == 1 for record in records(subject, attacked)] == truth
    assert [scene.measures["flag.no_gradient"] == 1 for scene in attacked] == truth
    assert sum(scene.measures["broken_by.square"] for scene in attacked) >= 3
    with pytest.raises(wb.InputError, match="sample 0 is all zero"):
        list(attack(subject, "apgd").perturb(scenes, [0.25], subject))


def test_a_broken_sample_is_also_pushed_out_of_the_top_five(subject_of, held):
    model = linear(20)
    assert not any(held(subject_of(model), answered(model, 4), [40], places=5))


def test_a_broken_sample_costs_no_more_queries(subject_of, attack, records):
    model, asked = linear(3), []
    scenes = answered(model, 4)
    model.register_forward_pre_hook(lambda module, inputs: asked.append(len(inputs[0])))
    subject = subject_of(model)
    list(attack(subject).perturb(scenes, [60], subject))
    for_one_level = sum(asked)
    attacked = list(attack(subject).perturb(scenes, [255, 60, 100], subject))
    assert sum(asked) == 2 * for_one_level <= 2 * 4 * 5
    assert all(record["rank"] > 1 for record in records(subject, attacked))


def test_a_sample_that_is_wrong_already_is_left_alone(subject_of, attack):
    model = linear(3)
    [scene], subject = answered(model, 1), subject_of(model)
    wrong = replace(scene, label=(scene.label + 1) % 3)
    [attacked] = attack(subject).perturb([wrong], [8], subject)
    assert attacked.delta is None
    assert not any(attacked.measures.values())


def test_the_score_at_an_epsilon_does_not_depend_on_the_others(subject_of, held):
    model = linear(3)
    scenes, subject = answered(model, 6), subject_of(model)
    together = held(subject, scenes, [2, 4], members=QUICK)
    assert together[1::2] == held(subject, scenes, [4], members=QUICK)


def test_a_rounded_attack_searches_among_whole_grey_levels(subject_of, held):
    model = linear(3)
    scenes = answered(model)
    found = held(subject_of(model), scenes, [4.9], rounded=True, members=QUICK[:2])
    assert found == provably_robust(model, scenes, 4)


def test_apgd_judges_its_progress_where_the_paper_does():
    assert list(checkpoints(100)) == [22, 41, 57, 70, 80, 87, 93, 99]


@pytest.mark.parametrize(("norm", "their_norm"), [("max", "Linf"), ("l2", "L2")])
def test_apgd_is_as_strong_as_torchattacks(
    subject_of, attack, classifier, layer, scenes, losses, norm, their_norm
):
    # The right class is so far ahead that neither attack stops early.
    model = nn.Sequential(layer(lambda x: (9 * x).sin()), classifier)
    model = nn.Sequential(model, layer(lambda scores: scores + 4 * torch.eye(5)[0])).eval()
    scenes, subject = [replace(scene, label=0) for scene in scenes[:2]], subject_of(model)
    radius = 16 / 255 * (scenes[0].image.size ** 0.5 if norm == "l2" else 1)
    peer = torchattacks.APGD(model, their_norm, radius, steps=40)
    peer.device = "cpu"
    theirs = peer.attack_single_run(as_batch(scenes), torch.zeros(2, dtype=int))[2]
    apgd = attack(subject, "apgd", norm=norm, steps=40)
    clean, ours = (losses(subject, list(apgd.perturb(scenes, [e], subject))) for e in (0, 16))
    assert (ours - clean).sum() > 0.98 * (theirs - clean).sum() > 0


def test_a_sample_keeps_its_break_when_a_larger_epsilon_is_added_to_a_run(tmp_path):
    model = linear(3)
    data = [(scene.image, scene.label) for scene in answered(model, 2)]

    def changes(strengths, out):
        attack = {"type": "auto", "strengths": strengths, "members": QUICK}
        suite = {"task": "classification", "scenarios": {"worst": [attack]}}
        results = wb.run(suite, model=model, dataset=data, out=tmp_path / out, reuse=True)
        return [result.measures.get("effective_epsilon") for result in results.conditions.values()]

    changes([60], "grown")
    assert changes([60, 255], "grown") == changes([60, 255], "whole")
