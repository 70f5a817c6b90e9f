"""Checkpoints as training scripts save them."""

import shutil
from argparse import Namespace
from functools import partial

import numpy as np
import pytest
import torch

import washboard as wb
from washboard_plugins.models._weights import load_weights


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.module.", "model."])
def test_a_checkpoint_may_hold_options_and_numpy_scores(tmp_path, prefix):
    trained, fresh = torch.nn.Linear(2, 3), torch.nn.Linear(2, 3)
    state = {prefix + key: value for key, value in trained.state_dict().items()}
    notes = {"args": Namespace(lr=0.1, out=tmp_path), "best": np.mean([1.5]), "step": np.int64(7)}
    torch.save({"model": state, **notes}, tmp_path / "w.pth")
    allowed = set(torch.serialization.get_safe_globals())
    load_weights(fresh, tmp_path / "w.pth")
    assert fresh.weight.equal(trained.weight) and fresh.bias.equal(trained.bias)
    assert set(torch.serialization.get_safe_globals()) == allowed


def network(seed):
    torch.manual_seed(seed)
    return torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.BatchNorm1d(3))


def state(seed, prefix=""):
    return {prefix + key: value for key, value in network(seed).state_dict().items()}


def loaded_seed(path, content, prefix=None):
    """Save and load a checkpoint, and return which of the seeded networks came out of it."""
    torch.save(content, path / "w.ckpt")
    module = network(9)
    load_weights(module, path / "w.ckpt", prefix)
    return next(seed for seed in (0, 1) if module[0].weight.equal(network(seed)[0].weight))


class AttributeDict(dict):
    pass


class Trap:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return shutil.copy, (__file__, self.marker)


def test_a_lightning_checkpoint_loads_into_the_bare_network(tmp_path):
    options = AttributeDict(optimiser=partial(torch.optim.Adam, lr=0.1), loss=torch.nn.MSELoss())
    options |= {"weights": np.ones(3), "itself": options, "trap": Trap(tmp_path / "ran")}
    content = {"state_dict": state(0, "net."), "hyper_parameters": options, "epoch": 3}
    content["optimizer_states"] = [{"state": {0: {"exp_avg": torch.ones(3, 2)}}}]
    assert loaded_seed(tmp_path, content) == loaded_seed(tmp_path, content, "net") == 0
    assert not (tmp_path / "ran").exists()

    content["state_dict"]["loss.weight"] = torch.ones(3)
    with pytest.raises(wb.InputError, match=r"loss\.weight beside.*`weights_prefix: net\.`"):
        loaded_seed(tmp_path, content)
    assert loaded_seed(tmp_path, content, "net.") == 0
    with pytest.raises(wb.InputError, match=r"prefix 'nett\.'.*state_dict\.net\."):
        loaded_seed(tmp_path, content, "nett.")


@pytest.mark.parametrize(
    ("content", "trained", "averaged"),
    [
        ({"state_dict": state(0), "state_dict_ema": state(1)}, "state_dict", "state_dict_ema"),
        ({"model": state(0), "model_ema": state(1, "module.")}, "model.", "model_ema."),
        ({"model": state(0), "ema": {"module": state(1), "updates": 5}}, "model.", "ema."),
        ({"state_dict": state(0, "net.") | state(1, "ema.net.")}, "net.", "ema.net."),
        (
            {"current_model_state": state(0), "state_dict": state(1)},
            "current_model_state",
            "state_dict",
        ),
        (state(0) | state(1, "ema."), "", "ema."),
    ],
)
def test_a_checkpoint_with_two_copies_is_refused_until_one_is_picked(
    tmp_path, content, trained, averaged
):
    with pytest.raises(wb.InputError, match=r"EMA.*`weights_prefix: .* or `weights_prefix: "):
        loaded_seed(tmp_path, content)
    assert loaded_seed(tmp_path, content, trained) == 0
    assert loaded_seed(tmp_path, content, averaged) == 1


@pytest.mark.parametrize(
    "average",
    [
        {"ema": {"shadow_params": [torch.ones(3, 2)]}},
        {"optimizer_states": [{"ema": (torch.ones(3, 2),)}]},
        {"ema": dict(network(1).named_parameters())},
        {"ema": network(1)},
    ],
)
def test_an_average_that_cannot_be_loaded_is_not_passed_over(tmp_path, average):
    with pytest.raises(wb.InputError, match=r"EMA.*`weights_prefix: 'model\.'`"):
        loaded_seed(tmp_path, {"model": state(0)} | average)
    assert loaded_seed(tmp_path, {"model": state(0)} | average, "model.") == 0


def test_equal_copies_and_a_running_loss_need_no_choice(tmp_path):
    content = {"model": state(0), "ema": state(0), "loss_ema": torch.tensor(0.3)}
    assert loaded_seed(tmp_path, content) == 0


def test_a_pickled_module_is_refused(tmp_path):
    with pytest.raises(wb.InputError, match="never run, and no state dict"):
        loaded_seed(tmp_path, {"model": network(0)})


def test_a_file_in_torchs_first_format_loads(tmp_path):
    content = {"model": state(0), "args": Namespace(lr=0.1), "best": np.float64(2)}
    torch.save(content, tmp_path / "w.pth", _use_new_zipfile_serialization=False)
    module = network(1)
    load_weights(module, tmp_path / "w.pth")
    assert module[0].weight.equal(network(0)[0].weight)
