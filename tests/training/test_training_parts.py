from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch import nn

import washboard as wb
from washboard_plugins._memory import Memory
from washboard_plugins.train.frequency import FrequencyBranch
from washboard_plugins.train.gradients import replicas_of, set_gradients
from washboard_plugins.train.optimizers import Muon, pace
from washboard_plugins.train.speed import Arithmetic
from washboard_plugins.train.splits import hold_out


def test_the_branch_is_a_fourth_input_channel():
    torch.manual_seed(0)
    images, plain, wide = (
        torch.rand(2, 3, 9, 12),
        nn.Conv2d(3, 5, 3, 2, 1),
        nn.Conv2d(4, 5, 3, 2, 1),
    )
    branch = FrequencyBranch(plain)
    assert torch.equal(branch(images), plain(images))

    with torch.no_grad():
        plain.weight.copy_(wide.weight[:, :3]), plain.bias.copy_(wide.bias)
        branch.spectrum.weight.copy_(wide.weight[:, 3:])
    spectrum = np.fft.fftshift(np.fft.fft2(images.numpy().mean(1), norm="ortho"), (1, 2))
    fourth = torch.tensor(np.log1p(abs(spectrum)), dtype=torch.float32)[:, None]
    torch.testing.assert_close(branch(images), wide(torch.cat([images, fourth], 1)))


@pytest.mark.skipif(not hasattr(torch.optim, "Muon"), reason="needs torch's own Muon")
@pytest.mark.parametrize("shape", [(6, 20), (20, 6)])
def test_muon_steps_as_torchs_does(shape):
    torch.manual_seed(0)
    ours, theirs = (nn.Parameter(torch.zeros(shape)) for _ in range(2))
    keys = {"lr": 1, "momentum": 0.9, "weight_decay": 0, "adjust_lr_fn": "match_rms_adamw"}
    muon, reference = Muon(ours), torch.optim.Muon([theirs], **keys)
    for gradient in torch.randn(3, *shape):
        ours.grad, theirs.grad = gradient.clone(), gradient.clone()
        muon.step(1)
        reference.step()
    assert (ours - theirs).norm() < 0.05 * theirs.norm()  # theirs works in bfloat16


@pytest.mark.parametrize("steps", [1, 2, 1000])
def test_every_step_moves(steps):
    shares = [pace(step, steps) for step in range(steps)]
    assert min(shares) > 0 and 0.9 < max(shares) <= 1


def test_a_batch_in_parts_has_the_gradient_of_the_whole():
    torch.manual_seed(0)
    module, batch = nn.Linear(3, 1), list(torch.randn(7, 3))

    def losses(replica, examples):
        return replica(torch.stack(examples))[:, 0] ** 2

    expected = torch.autograd.grad(losses(module, batch).logsumexp(0), module.weight)
    with ThreadPoolExecutor(2) as pool:
        replicas = replicas_of(module, 3)
        set_gradients(replicas, batch, losses, lambda each: each.logsumexp(0), pool.map)
    torch.testing.assert_close(module.weight.grad, expected[0])


def test_quick_kernels_give_torchs_answers_and_gradients():
    torch.manual_seed(0)
    module = nn.Sequential(nn.Conv2d(4, 4, 3, 2, groups=4), nn.ELU())
    images = (4 * torch.randn(2, 4, 9, 9)).requires_grad_()
    with Arithmetic(quick_kernels=True).applied():
        quick = module(images)
    plain = module(images)
    assert type(quick.grad_fn) is not type(plain.grad_fn)
    torch.testing.assert_close(quick, plain)
    torch.testing.assert_close(
        *(torch.autograd.grad(each.sum(), images) for each in (quick, plain))
    )


def plan_of(task, labels, **keys):
    pairs = [(np.zeros((2, 2, 3), np.uint8), label) for label in labels]
    suite = {"task": task, "dataset": keys, "model": keys}
    return wb.SuiteCommand(suite=suite, dataset=pairs, model=nn.Identity()).plan()


def test_frames_are_held_out_in_stretches():
    training, validation = hold_out(plan_of("steering", [0.5] * 300, unit="degrees"))
    held = np.array(validation.ids, int)
    assert len(held) == 30 and (np.diff(held) > 1).sum() == 2
    assert sorted(training.ids + validation.ids, key=int) == list(map(str, range(300)))
    with pytest.raises(wb.InputError, match="too few"):
        hold_out(plan_of("steering", [0.5] * 5, unit="degrees"))


@pytest.mark.parametrize("groups", [2, 7, 40])
def test_no_group_is_on_both_sides_of_the_hold_out(groups):
    plan = plan_of("steering", [0.5] * 280, unit="degrees")
    samples = [replace(each, group=f"drive {at % groups}") for at, each in enumerate(plan.samples)]
    parts = hold_out(replace(plan, samples=samples))
    learnt, held = ({sample.group for sample in part.samples} for part in parts)
    assert not learnt & held
    assert len(held) == max(1, groups // 10) and len(learnt | held) == groups


def test_no_class_is_held_out_whole():
    for plan in hold_out(plan_of("classification", [index // 10 for index in range(300)])):
        assert len({str(sample.label) for sample in plan.samples}) == 30


def test_memory_is_bounded():
    memory, made = Memory(10), []

    def make(key):
        made.append(key)
        return np.full(4 << 20, key, np.uint8)

    for key in [0, 1, 2] * 2:
        assert memory.get(key, partial(make, key), lambda array: [array])[0] == key
    assert made == [0, 1, 2, 2]
