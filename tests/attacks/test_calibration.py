"""What holds for every perturbation that is measured in epsilon."""

import copy
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import washboard as wb
from washboard_plugins.perturbations.attacks.gradient import Fgsm, Pgd
from washboard_plugins.perturbations.attacks.noise import CalibratedGaussian, SaltAndPepper
from washboard_plugins.perturbations.attacks.square import SquareAttack

MAX_NORM = [Fgsm(), Pgd(steps=4), Pgd(steps=2, restarts=2, keep="last"), SquareAttack(queries=12)]
ALL = [CalibratedGaussian(), SaltAndPepper(), Pgd(steps=4, norm="l2"), *MAX_NORM]


@pytest.fixture
def subject(subject_of, classifier):
    return subject_of(classifier, height=20, width=24, mean=0.4, std=(0.02, 0.3, 4), color="bgr")


def effective(scene):
    return scene.measures["effective_epsilon"]


def grey(level=128):
    return wb.Scene("grey", np.full((600, 600, 3), level, np.uint8), label=0)


@pytest.mark.parametrize("plugin", ALL, ids=lambda plugin: plugin.name)
def test_results_stay_in_range_and_report_their_size(plugin, subject, scenes):
    zero, strong, weak = plugin.perturb(scenes[:1], [0, 32, 0.25], subject)
    assert (zero.delta, effective(zero)) == (None, 0)
    for scene in (strong, weak):
        result = scene.image + 255 * scene.delta
        assert -1e-4 <= result.min() <= result.max() <= 255 + 1e-4
        assert effective(scene) == pytest.approx(255 * np.sqrt(np.mean(scene.delta**2)), rel=1e-4)
        np.testing.assert_array_equal(scene.image, scenes[0].image)
    assert effective(strong) > 4


@pytest.mark.parametrize("plugin", ALL, ids=lambda plugin: plugin.name)
def test_a_result_depends_on_its_sample_and_strength_alone(plugin, subject, scenes):
    state = torch.get_rng_state()
    together = list(plugin.perturb(scenes, [2, 16], subject))
    [alone] = plugin.perturb(scenes[3:4], [16], subject)
    np.testing.assert_array_equal(together[7].delta, alone.delta)
    [reseeded] = plugin.perturb([replace(scenes[3], seed=1)], [16], subject)
    assert np.array_equal(reseeded.delta, alone.delta) == (plugin.name == "fgsm")
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("plugin", MAX_NORM, ids=lambda plugin: plugin.name)
def test_no_pixel_moves_by_more_than_epsilon(plugin, subject, scenes):
    for epsilon in (0.25, 3, 32):
        for scene in plugin.perturb(scenes, [epsilon], subject):
            assert np.abs(scene.delta).max() <= np.float32(epsilon / 255)


def test_under_l2_epsilon_bounds_the_rms(subject, scenes):
    for scene in Pgd(steps=10, norm="l2").perturb(scenes, [3], subject):
        assert 2.5 < effective(scene) <= 3.00001
        assert np.abs(scene.delta).max() > 6 / 255


@pytest.mark.parametrize(
    "plugin", [CalibratedGaussian(), SaltAndPepper(), Fgsm()], ids=lambda plugin: plugin.name
)
def test_on_flat_grey_the_effective_epsilon_is_the_target(plugin, subject_of, classifier):
    subject = subject_of(classifier, crop={"top": 300}, height=20, width=20)
    scenes = plugin.perturb([grey()], [4, 8, 32], subject)
    assert list(map(effective, scenes)) == pytest.approx([4, 8, 32], rel=0.04)


def test_salt_and_pepper_allows_for_the_mean():
    dark = grey(51)
    samples = SimpleNamespace(ids="ab", scene=lambda position: dark)
    measured = SaltAndPepper(delta="measured")
    with measured.running(None, SimpleNamespace(whole=lambda: samples)):
        plain, given, found = (
            next(plugin.perturb([dark], [16], None))
            for plugin in (SaltAndPepper(), SaltAndPepper(delta=-0.3), measured)
        )
    assert effective(plain) == pytest.approx(16 * (0.34 / 0.25) ** 0.5, rel=0.02)
    assert effective(given) == effective(found) == pytest.approx(16, rel=0.02)
    values, counts = np.unique(plain.pixels(), return_counts=True)
    assert values.tolist() == [0, 51, 255]
    assert counts[0] == pytest.approx(counts[2], rel=0.05)


def test_rounding_is_measured(subject, scenes):
    faint, whole = Fgsm(rounded=True).perturb(scenes[:1], [0.25, 2], subject)
    np.testing.assert_array_equal(faint.image, scenes[0].image)
    assert (faint.delta, effective(faint), whole.delta) == (None, 0, None)
    change = whole.image.astype(int) - scenes[0].image
    assert np.abs(change).max() == 2
    assert effective(whole) == pytest.approx(np.sqrt(np.mean(change**2)), rel=1e-4)


@pytest.mark.parametrize("plugin", MAX_NORM, ids=lambda plugin: plugin.name)
def test_an_attack_builds_on_an_earlier_change(plugin, subject, scenes):
    [noisy] = CalibratedGaussian().perturb(scenes[:1], [20], subject)
    [both] = plugin.perturb([noisy], [4], subject)
    assert np.abs(both.delta - noisy.delta).max() == pytest.approx(4 / 255, rel=1e-4)
    assert np.abs(both.image + 255 * both.delta - 127.5).max() <= 127.501


@pytest.mark.parametrize("hooked", [False, True], ids=["copied", "used in place"])
def test_the_model_comes_back_unchanged(subject_of, classifier, scenes, hooked):
    calls = []
    if hooked:
        classifier.register_forward_hook(lambda *_: calls.append(1))
    classifier.train()[0].eval()
    classifier[0].weight.grad = torch.ones_like(classifier[0].weight)
    before, subject = copy.deepcopy(classifier.state_dict()), subject_of(classifier)
    with subject.network.running():
        for plugin in MAX_NORM:
            list(plugin.perturb(scenes, [8], subject))
    torch.testing.assert_close(classifier.state_dict(), before, rtol=0, atol=0)
    assert [part.training for part in classifier[:2]] == [False, True]
    first, *others = classifier.parameters()
    assert (first.grad == 1).all()
    assert all(weight.grad is None and weight.requires_grad for weight in others)
