"""A model that remembers earlier calls is told from one that answers at random."""

import itertools
from collections import deque

import numpy as np
import pytest
import torch

import washboard as wb
from washboard.inference.repeatability import is_repeatable
from washboard.testing import picture

SCENES = [wb.Scene(str(at), picture((8, 8), at) // (1 + at)) for at in range(3)]


def check(subject, scenes=SCENES):
    inputs = [subject.prepare(scene) for scene in scenes]
    with subject.network.running():
        subject.tune(inputs[0])
        return is_repeatable(subject, inputs)


def remembering(rule, noise=0.0):
    """A model that answers `rule` of the brightness of all the frames that it has seen."""
    seen, rng = [], np.random.default_rng(1)

    def function(batch):
        seen.append(float(batch.mean()))
        return np.array([rule(seen) + noise * rng.normal()])

    return wb.Network(function)


RULES = {
    "mean of three": lambda seen: np.mean(seen[-3:]),
    "mean of all": np.mean,
    "slow decay": lambda seen: list(itertools.accumulate(seen, lambda a, b: a + (b - a) / 50))[-1],
    "lowest so far": min,
    "delay": lambda seen: seen[max(len(seen) - 3, 0)],
    "every eighth frame": lambda seen: seen[(len(seen) - 1) // 8 * 8],
    "warm-up": lambda seen: seen[-1] * min(len(seen), 3),
    "counter": lambda seen: seen[-1] + len(seen),
    "cycle": lambda seen: seen[-1] + len(seen) % 3,
}


@pytest.mark.parametrize(
    ("rule", "noise"), [*((rule, 0) for rule in RULES), ("mean of three", 0.02), ("delay", 0.02)]
)
def test_undeclared_state_is_refused(load, rule, noise):
    with pytest.raises(wb.InputError, match="write `stateful: true`"):
        check(load(remembering(RULES[rule], noise)))


def test_one_frame_is_enough_to_see_state(load):
    with pytest.raises(wb.InputError, match="earlier calls"):
        check(load(remembering(RULES["mean of three"])), SCENES[:1])


@pytest.mark.parametrize("draw", ["normal", "standard_cauchy", "coin"])
def test_a_random_model_is_not_refused(load, draw):
    rng = np.random.default_rng(0)
    noise = (lambda: rng.integers(2)) if draw == "coin" else getattr(rng, draw)
    assert not check(load(remembering(lambda seen: seen[-1] + noise())))


def test_a_plain_model_costs_five_calls_whatever_its_rounding(load):
    calls = []
    assert check(load(remembering(lambda seen: calls.append(1) or seen[-1], noise=1e-7)))
    assert len(calls) == 5
    assert check(load(remembering(lambda seen: 0.0)))


def test_a_model_that_knows_only_its_own_frames_passes(load):
    known = {scene.image.transpose(2, 0, 1).tobytes(): np.zeros(1) for scene in SCENES}
    assert check(load(wb.Network(lambda batch: known[batch.astype(np.uint8).tobytes()]), scale=1))


class Recurrent(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = torch.nn.Conv2d(3, 1, 8)
        self.register_buffer("state", torch.zeros(1))

    def forward(self, batch):
        return self.state.lerp_(self.conv(batch).flatten(), 0.5)


def test_a_modules_state_is_seen_through_its_copies_unless_declared(load):
    torch.manual_seed(0)
    module = Recurrent()
    with pytest.raises(wb.InputError, match="earlier calls"):
        check(load(wb.TorchNetwork(module)))
    assert not module.state.any()

    def fresh():
        torch.manual_seed(0)
        return Recurrent()

    assert check(load(wb.TorchNetwork(module, fresh=fresh), stateful=True))


def test_state_that_instances_share_is_refused(load):
    class Shared:
        last = deque(maxlen=3)

        def __call__(self, batch):
            self.last.append(batch.mean((1, 2, 3)))
            return sum(self.last)

    with pytest.raises(wb.InputError, match="other instances"):
        check(load(wb.Network(Shared(), fresh=Shared), stateful=True))
