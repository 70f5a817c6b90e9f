"""The default method hands back weights only if they beat the original."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch

import washboard as wb
from washboard_plugins.train.command import TrainCommand
from washboard_plugins.train.log import Log
from washboard_plugins.train.method import Round
from washboard_plugins.train.report import warnings
from washboard_plugins.train.selection import Selection

RESAMPLED = np.append(0, np.random.default_rng(0).normal(size=200))


def selected(clean_cost, gain, chance):
    """The log of a training whose cost and gain are these functions of its share."""
    loaded = []
    rounds = [
        Round(step=step, stage="", scores={"clean": 0, "noise/1": 50 + gain(step)})
        for step in (0, 1)
    ]
    log = Log.model_construct(rounds=rounds, notes=[], basis="single", higher_is_better=True)
    validator = SimpleNamespace(
        scores=lambda: {"noise/1": 50 + gain(loaded[-1])},
        clean_draws=lambda: 80 - clean_cost(loaded[-1]) + bool(loaded[-1]) * chance * RESAMPLED,
    )
    log.averages = Selection(log, loaded.append, validator, validator).averages()
    return log


@pytest.mark.parametrize(
    ("clean_cost", "gain", "chance", "share"),
    [
        (lambda share: 0.4 * share, lambda share: 20 * share, 0, 1),
        (lambda share: 2 * share, lambda share: 20 * share, 3, 1),
        (lambda share: 1.8 * share**2, lambda share: 20 * share, 0.1, 0.5),
        (lambda share: 5 * share, lambda share: 20 * share, 0.1, 0),
        (lambda share: 0, lambda share: -share, 0, 0),
    ],
    ids=["within 0.5", "within chance", "an average", "always costly", "no gain"],
)
def test_which_weights_are_kept(clean_cost, gain, chance, share):
    assert selected(clean_cost, gain, chance).share == share


def test_the_user_hears_of_weights_that_were_turned_down():
    log = selected(lambda share: 1.8 * share**2, lambda share: 20 * share, 0.1)
    [warning] = warnings(log, None)
    assert "single from 50.0 to 70.0, but clean from 80.0 to 78.2" in warning


def test_a_harmful_training_writes_no_weights(road, train, plainly_trained, tmp_path, capsys):
    rows = [row.split(",") for row in road.with_name("train.csv").read_text().splitlines()[1:]]
    mirrored = [f"{road.with_name(name)},{-int(angle)}" for name, angle in rows]
    (tmp_path / "mirrored.csv").write_text("\n".join(["image,angle", *mirrored]))
    changes = [f"model.weights={plainly_trained.weights}"]
    changes += [f"train.dataset.path={tmp_path / 'mirrored.csv'}"]
    method = {"type": "gauntlet", "rounds": 1, "learning_rate": 0.05}
    trained = train(method=method, steps=40, set=changes)

    assert not trained.weights.exists() and not (trained.folder / "suite.yaml").exists()
    torch.testing.assert_close(trained.module.state_dict(), plainly_trained.module.state_dict())
    assert TrainCommand(suite=road).show(trained) == 1
    assert "no weights were written" in " ".join(capsys.readouterr().err.split())


@pytest.mark.parametrize("imitation", [0, 1])
def test_frames_without_labels_harden_a_model(road, train, plainly_trained, tmp_path, imitation):
    (tmp_path / "frames").mkdir()
    for path in road.parent.glob("train*.png"):
        shutil.copy(path, tmp_path / "frames")
    changes = [f"model.weights={plainly_trained.weights}"]
    changes += [f"train.dataset={{type: images, path: {tmp_path / 'frames'}}}"]
    method = {"type": "gauntlet", "rounds": 1, "learning_rate": 0.005, "imitation": imitation}
    trained = train(method=method, steps=120, set=changes)

    original, chosen = trained.log.averages[0], trained.log.chosen
    assert trained.log.samples["unlabelled"] == 90
    assert chosen.perturbed > original.perturbed + 3
    written = safetensors.torch.load_file(trained.weights)
    on_validation = [f"dataset.path={road.with_name('val.csv')}", "scenarios={}"]
    again = wb.run(trained.folder / "suite.yaml", out=tmp_path / "again", set=on_validation)
    assert again.score() == pytest.approx(chosen.clean)
    torch.testing.assert_close(written, trained.module.state_dict())


def test_further_frames_join_the_labelled_ones(road, train, tmp_path):
    (tmp_path / "frames").mkdir()
    shutil.copy(road.with_name("train0.png"), tmp_path / "frames")
    further = [f"train.unlabelled={{type: images, path: {tmp_path / 'frames'}}}"]
    trained = train(set=further, steps=50)
    assert (trained.log.samples["training"], trained.log.samples["unlabelled"]) == (91, 1)
    shutil.copy(road.with_name("test0.png"), tmp_path / "frames")
    with pytest.raises(wb.InputError, match="also in the training set"):
        train(set=further, out=tmp_path / "leaky")
