"""The prepared convolutions, against torch's own in double precision."""

import copy

import pytest
import torch
from torch import nn

from washboard.inference.convolutions import prepare_convolutions
from washboard.inference.replicas import replica

pytestmark = pytest.mark.skipif(
    not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="these are for x86"
)


@pytest.fixture(autouse=True, params=["AVX2", "AVX512"])
def each_choice_of_kernels(monkeypatch, request):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: request.param)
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
    "oblong": (True, (1, 8, (3, 5), 3, (0, 2))),
    "uneven strides": (False, (3, 8, 3, (2, 3))),
    "strided": (True, (64, 80, 3, 2, 1)),
    "a shortcut": (True, (64, 160, 1, 2)),
    "wide and oblong": (True, (70, 64, (3, 2), (3, 1), (1, 0))),
    "narrow": (True, (24, 36, 5, 2, 1)),
    "small": (False, (16, 32, 3, 1, 1)),
    "dilated": (False, (64, 64, 3, 1, 1, 2)),
    "grouped": (False, (64, 64, 3, 1, 1, 1, 2)),
    "reflected": (False, (64, 64, 3, 1, 1, 1, 1, True, "reflect")),
}


@pytest.mark.parametrize(("changed", "arguments"), LAYERS.values(), ids=LAYERS)
def test_outputs_and_gradients_are_torchs(changed, arguments):
    layer = nn.Conv2d(*arguments).requires_grad_(False)
    quick = replica(layer)
    prepare_convolutions(quick)
    assert (type(quick) is not nn.Conv2d) == changed
    # The kernels are prepared for the first of these sizes.
    for count, size in [(2, (3, 4)), (1, (8, 8)), (3, (14, 9)), (1, (40, 61))]:
        images = torch.randn(count, layer.in_channels, *size)
        found = output_and_gradient(replica(quick), images)
        wanted = output_and_gradient(copy.deepcopy(layer).double(), images.double())
        torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4, check_dtype=False)
        with torch.no_grad():
            torch.testing.assert_close(quick(images), layer(images), rtol=0, atol=2e-5)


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
