from dataclasses import replace

import numpy as np
import pytest
import torch
import torchattacks
from torch import nn
from torchvision.transforms import Normalize

import washboard as wb
from attacks.attack_kit import as_batch
from washboard_plugins.perturbations.attacks.gradient import Fgsm, Pgd
from washboard_plugins.perturbations.attacks.noise import CalibratedGaussian
from washboard_plugins.perturbations.attacks.square import SquareAttack
from washboard_plugins.tasks.segmentation.task import Segmentation

SCALING = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


def test_fgsm_equals_torchattacks(subject_of, classifier, scenes):
    whole = nn.Sequential(Normalize(**SCALING), classifier).eval()
    theirs = torchattacks.FGSM(whole, 8 / 255)(as_batch(scenes), torch.arange(5))
    ours = as_batch(Fgsm().perturb(scenes, [8], subject_of(classifier, **SCALING)))
    clean = as_batch(scenes).requires_grad_()
    loss = nn.functional.cross_entropy(whole(clean), torch.arange(5))
    flat = torch.autograd.grad(loss, clean)[0] == 0
    assert 0 < flat.float().mean() < 0.1
    torch.testing.assert_close(ours[~flat], theirs[~flat])
    torch.testing.assert_close(ours[flat], (clean[flat] + 8 / 255).clamp(max=1))


def test_pgd_is_as_strong_as_torchattacks(subject_of, classifier, scenes, losses):
    whole, subject = (
        nn.Sequential(Normalize(**SCALING), classifier).eval(),
        subject_of(classifier, **SCALING),
    )
    attacked = torchattacks.PGD(whole, 4 / 255, 2 / 255, 40)(as_batch(scenes), torch.arange(5))
    theirs = nn.functional.cross_entropy(whole(attacked), torch.arange(5)).item()
    clean, ours = (
        losses(subject, list(Pgd().perturb(scenes, [e], subject))).mean() for e in (0, 4)
    )
    assert ours - clean > 0.99 * (theirs - clean) > 0


def test_one_gradient_serves_every_level_of_fgsm(subject_of, classifier, scenes):
    sizes = []
    classifier.register_forward_pre_hook(lambda module, inputs: sizes.append(len(inputs[0])))
    assert len(list(Fgsm().perturb(scenes, Fgsm.levels, subject_of(classifier)))) == 60
    assert sum(sizes) == 5


def test_keeping_the_worst_step_and_restarting_only_help(
    subject_of, classifier, layer, scenes, losses
):
    subject = subject_of(nn.Sequential(layer(lambda x: (60 * x).sin()), classifier))
    last, worst, restarted = (
        losses(subject, list(Pgd(steps=6, step_size=12, **keys).perturb(scenes, [16], subject)))
        for keys in ({"keep": "last"}, {}, {"restarts": 4})
    )
    for weaker, stronger in ((last, worst), (worst, restarted)):
        assert (stronger >= weaker - 1e-6).all()
        assert stronger.sum() > weaker.sum() + 1e-3


@pytest.mark.parametrize("plugin", [Fgsm(), Pgd(steps=2)], ids=lambda plugin: plugin.name)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: (x * 32).round() / 32, "sample 0 is all zero"),
        (lambda x: x.detach(), "sample 0 is all zero"),
        (lambda x: x + (x - x).sqrt(), "sample 0 is not finite"),
    ],
)
def test_a_useless_gradient_is_an_error(
    subject_of, classifier, layer, scenes, plugin, fault, message
):
    with pytest.raises(wb.InputError, match=message):
        list(plugin.perturb(scenes, [8], subject_of(nn.Sequential(layer(fault), classifier))))


def test_a_sure_classifier_is_still_attacked(subject_of, classifier, layer, scenes, losses):
    sure = subject_of(nn.Sequential(classifier, layer(lambda x: x + 40 * torch.eye(5)[0])))
    [attacked] = Fgsm().perturb(scenes[:1], [8], sure)
    clean, worse = losses(sure, [scenes[0], attacked])
    assert 0 < 1.01 * clean < worse < 1e-9


@pytest.mark.parametrize("plugin", [Fgsm(), Pgd()], ids=lambda plugin: plugin.name)
def test_a_model_without_gradients_is_refused_with_the_alternatives(subject_of, plugin):
    with pytest.raises(wb.InputError, match=r"surrogate.*square"):
        plugin.check(subject_of(lambda batch: batch), [])


def test_square_keeps_to_its_budget_and_beats_noise(subject_of, classifier, scenes, losses):
    asked = []

    def opaque(batch):
        asked.append(len(batch))
        return classifier(torch.from_numpy(batch)).detach().numpy()

    subject = subject_of(opaque)
    attacked = list(SquareAttack(queries=60).perturb(scenes, [8], subject))
    assert sum(asked) == 60 * 5
    started = list(SquareAttack(queries=1).perturb(scenes, [8], subject))
    noisy = list(CalibratedGaussian().perturb(scenes, [8], subject))
    for weaker in (started, noisy):
        assert (losses(subject, attacked) > losses(subject, weaker)).all()


@pytest.fixture
def segmenter(subject_of):
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(3, 8, 3, padding=1), nn.Tanh(), nn.Conv2d(8, 3, 1, bias=False))
    return subject_of(module, Segmentation(), mean=0.5, std=0.2)


def answered(subject, scene):
    return subject.predict([subject.prepare(scene)])[0]


def test_segpgd_follows_its_definition(segmenter, scenes):
    scene, steps = replace(scenes[0], label=answered(segmenter, scenes[1])), 4
    [ours] = Pgd(steps=steps, loss="segpgd", keep="last").perturb([scene], [8], segmenter)
    clean, target = as_batch([scene]), torch.tensor(scene.label)[None].long()
    start = torch.tensor(scene.rng("pgd").random((32, 40, 3), np.float32)).permute(2, 0, 1)
    image = (clean + (2 * start - 1) * 8 / 255).clamp(0, 1)
    for t in range(1, steps + 1):
        scores = segmenter.network.function((image.requires_grad_() - 0.5) / 0.2)
        each = nn.functional.cross_entropy(scores, target, reduction="none")
        right, balance = scores.argmax(1) == target, (t - 1) / (2 * steps)
        loss = (1 - balance) * each[right].sum() + balance * each[~right].sum()
        image = image.detach() + torch.autograd.grad(loss, image)[0].sign() * 2 / 255
        image = image.clamp(clean - 8 / 255, clean + 8 / 255).clamp(0, 1)
    assert torch.isclose(as_batch([ours]), image, atol=1e-5).float().mean() > 0.999


def test_segpgd_is_refused_for_other_tasks(subject_of, classifier):
    with pytest.raises(wb.InputError, match="is for segmentation"):
        Pgd(loss="segpgd").check(subject_of(classifier), [])


def test_an_attack_uses_the_moved_label(segmenter, scenes):
    mask = answered(segmenter, scenes[1])
    mirror = wb.Warp.affine([[-1, 0, 39], [0, 1, 0]], (32, 40))
    pair = [
        replace(scenes[0], label=mask, warps=(mirror,)),
        replace(scenes[0], label=mask[:, ::-1]),
    ]
    following, given = Fgsm().perturb(pair, [4], segmenter)
    np.testing.assert_array_equal(following.delta, given.delta)


@pytest.mark.parametrize(
    "plugin", [Fgsm(), Pgd(steps=2), Pgd(steps=2, loss="segpgd")], ids=lambda plugin: plugin.name
)
def test_a_frame_with_no_labelled_pixel_is_no_fault(segmenter, scenes, plugin):
    blank = replace(scenes[0], label=np.full((32, 40), -1, np.int16))
    assert np.isfinite(next(plugin.perturb([blank], [4], segmenter)).delta).all()
