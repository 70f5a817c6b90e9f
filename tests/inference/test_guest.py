"""torch's settings and the caller's module are left as they were, also when runs overlap."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
import torch

import washboard as wb
from fake_gpu import fake_gpus


@pytest.fixture
def three_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    yield
    torch.set_num_threads(before)


def in_a_new_thread(function):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(function).result()


def test_overlapping_runs_share_a_module_and_put_everything_back(three_threads):
    module = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(2, 2).eval())
    first, second = ExitStack(), ExitStack()
    with ThreadPoolExecutor(1) as other:
        first.enter_context(wb.TorchNetwork(module).running())
        other.submit(second.enter_context, wb.TorchNetwork(module).running()).result()
        with wb.TorchNetwork(torch.nn.ReLU()).running():
            pass
        assert torch.get_num_threads() == in_a_new_thread(torch.get_num_threads) == 1
        first.close()
        assert not module[0].training and torch.get_num_threads() == 3
        other.submit(second.close).result()
        assert other.submit(torch.get_num_threads).result() == 3
    assert in_a_new_thread(torch.get_num_threads) == 3
    assert [part.training for part in module.modules()] == [True, True, False]


def flags():
    backends = torch.backends
    owners = (
        backends,
        backends.cuda.matmul,
        backends.cudnn,
        backends.cudnn.conv,
        backends.cudnn.rnn,
    )
    return [owner.fp32_precision for owner in owners]


class Noting(torch.nn.Module):
    def forward(self, batch):
        self.flags = flags()
        return batch


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="needs torch 2.9")
@pytest.mark.parametrize(
    ("owner", "name", "value"),
    [
        (torch.backends.cudnn, "allow_tf32", True),
        (torch.backends, "fp32_precision", "tf32"),
        (torch.backends, "fp32_precision", "ieee"),
        (torch.backends.cudnn.conv, "fp32_precision", "ieee"),
        (torch.backends.cuda.matmul, "fp32_precision", "tf32"),
    ],
)
def test_tf32_is_off_only_while_a_gpu_computes(three_threads, owner, name, value):
    at_first, original = flags(), getattr(owner, name)
    setattr(owner, name, value)
    try:
        before = flags()
        with fake_gpus():
            network = wb.TorchNetwork(Noting(), device="cuda")
            with network.ready():
                with network.borrow() as forward:
                    forward(torch.zeros(1))
                assert flags() == before and torch.get_num_threads() == 3
            with network.running():
                assert flags() == network.function.flags
        matmul, _, convolution, recurrent = network.function.flags[1:]
        assert "tf32" not in (matmul, convolution, recurrent) and flags() == before
    finally:
        setattr(owner, name, original)
    assert flags() == at_first
