"""The quicker convolutions of an attack's passes, against torch's own in double precision."""

import copy

import pytest
import torch
from torch import nn

from washboard.inference.gradient_passes import quicken_gradients
from washboard.inference.replicas import replica


@pytest.fixture(autouse=True)
def on_any_cpu(monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: "AVX2")
    torch.manual_seed(0)


def output_and_gradient(module, images):
    images = images.clone().requires_grad_()
    output = module(images).mul_(2)  # a later layer may work in place
    weights = torch.arange(output.numel()).view(output.shape).sin()
    return output, torch.autograd.grad((output * weights).sum(), images)[0]


LAYERS = {
    "large tiles": (True, (64, 72, 3, 1, 1)),
    "small tiles": (True, (256, 256, 3, 1, 1)),
    "a ResNet's first": (True, (3, 8, 7, 2, 3)),
    "oblong": (True, (1, 8, (3, 5), (2, 3), (0, 2))),
    "strided": (False, (64, 64, 3, 2, 1)),
    "dilated": (False, (64, 64, 3, 1, 1, 2)),
    "grouped": (False, (64, 64, 3, 1, 1, 1, 2)),
    "reflected": (False, (64, 64, 3, 1, 1, 1, 1, True, "reflect")),
}


@pytest.mark.parametrize("size", [(3, 4), (8, 8), (14, 9)], ids=str)
@pytest.mark.parametrize(("changed", "arguments"), LAYERS.values(), ids=LAYERS)
def test_outputs_and_gradients_are_torchs(changed, arguments, size):
    layer = nn.Conv2d(*arguments).requires_grad_(False)
    quick = replica(layer)
    quicken_gradients(quick)
    assert (type(quick) is not nn.Conv2d) == changed
    images = torch.randn(2, layer.in_channels, *size)
    found = output_and_gradient(replica(quick), images)
    wanted = output_and_gradient(copy.deepcopy(layer).double(), images.double())
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4, check_dtype=False)
    assert torch.equal(quick(images), layer(images))


def test_a_run_follows_weights_that_changed_since_the_last(subject_of, scenes):
    model = nn.Sequential(nn.Conv2d(3, 64, 8, 8), nn.Conv2d(64, 64, 3, 1, 1), nn.Flatten())
    subject = subject_of(model)
    prepared = subject.prepare(scenes[0])

    def loss(with_gradient):
        change = torch.zeros(1, 32, 40, 3, requires_grad=with_gradient)
        with subject.network.running():
            subject.tune(prepared)
            return subject.loss([prepared], change, [0]).item()

    before = loss(with_gradient=True)
    model[1].weight.data *= 20
    assert loss(with_gradient=True) == pytest.approx(loss(with_gradient=False), rel=1e-4)
    assert loss(with_gradient=True) != pytest.approx(before, rel=0.01)
