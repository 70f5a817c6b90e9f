"""Checkpoints as training scripts save them."""

from argparse import Namespace

import numpy as np
import pytest
import torch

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
