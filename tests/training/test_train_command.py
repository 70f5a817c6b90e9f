import dataclasses
import json
import os
import shutil
import signal
import subprocess
import sys

import numpy as np
import PIL.Image
import pytest
import safetensors.torch
import torch

import washboard as wb
from training.tiny_nets import Pilot, seeded
from washboard_plugins.train.overlap import Lookout, Picture

KILLER = """
import os, signal
import washboard as wb
from washboard_plugins.train.methods.gauntlet import Gauntlet

class Doomed(Gauntlet):
    name = "doomed"
    def keeps(self, course):
        if os.environ.get("DOOMED") and len(course.history) == 4:
            os.kill(os.getpid(), signal.SIGKILL)
        return True

@wb.hookimpl
def washboard_plugins():
    return [Doomed]
"""


def test_hardening_recovers_what_the_basis_cost(road, plainly_trained, tmp_path):
    start = plainly_trained.weights.read_bytes()
    method = {"type": "gauntlet", "rounds": 2, "steps": 150, "learning_rate": 0.02}
    weights = [f"model.weights={plainly_trained.weights}"]
    trained = wb.train(road, out=tmp_path, method=method, set=weights, workers=1)
    after, before = trained.results, wb.report(tmp_path / "before")

    assert plainly_trained.weights.read_bytes() == start
    gain = after.score("single") - before.score("single")
    assert gain > 5
    lost = before.score("clean") - before.score("single")
    assert trained.recovered("single") == pytest.approx(100 * gain / lost)
    assert "no longer a new kind of input" in (tmp_path / "report.html").read_text()
    Pilot().load_state_dict(safetensors.torch.load_file(trained.weights))

    again = wb.run(tmp_path / "suite.yaml", out=tmp_path / "again", baseline=tmp_path / "before")
    assert again.score("single", "amai") == pytest.approx(gain)


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_a_killed_training_resumes_to_the_same_weights(road, train, tmp_path):
    (plugin := tmp_path / "killer.py").write_text(KILLER)
    command = [sys.executable, "-m", "washboard", "train", road, "--out", tmp_path / "out"]
    command += [
        "--method",
        "{type: doomed, rounds: 4, keep: last}",
        "--plugin",
        plugin,
        "--no-evaluate",
    ]
    command += ["--steps", "12", "--batch-size", "8", "--workers", "1"]
    killed = subprocess.run(command, env=os.environ | {"DOOMED": "1"}, check=False)
    assert killed.returncode == -signal.SIGKILL
    left = json.loads((tmp_path / "out/training.json").read_text())["rounds"]
    assert [one["step"] for one in left] == [0, 3, 6]

    method = {"type": "doomed", "rounds": 4, "keep": "last"}
    options = {"method": method, "plugins": [plugin], "steps": 12}
    resumed, whole = train(**options), train(**options, out=tmp_path / "whole", workers=2)
    assert resumed.log.rounds[2].seconds == left[2]["seconds"]
    assert resumed.weights.read_bytes() == whole.weights.read_bytes()
    other = train(**options, out=tmp_path / "other", set=["seed=1"])
    assert other.weights.read_bytes() != whole.weights.read_bytes()


def test_the_written_suite_moves_with_its_project(road, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(road.parent, tmp_path / "project"))
    wb.train(road.name, out="hardened", method="plain", steps=1, evaluate=False)
    monkeypatch.chdir(tmp_path)
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    assert wb.run(moved / "hardened/suite.yaml", out=tmp_path / "run", limit=2).samples == 2


def test_a_folder_is_never_taken_over(road, train):
    with pytest.raises(wb.InputError, match=r"has its own weights\.safetensors"):
        train(out=road.parent)
    first = train()
    with pytest.raises(wb.InputError, match="another training: its `steps` was 6"):
        train(steps=7)
    with pytest.raises(wb.InputError, match="another training: the model changed"):
        train(set=[f"model.weights={first.weights}"])


@pytest.mark.parametrize(("key", "name"), [("dataset", "training"), ("validation", "validation")])
def test_a_test_image_under_another_name_and_format_is_refused(road, train, tmp_path, key, name):
    shutil.copy(road.with_name("train0.png"), tmp_path)
    PIL.Image.open(road.with_name("test3.png")).save(tmp_path / "copy.bmp")
    (tmp_path / "leaky.csv").write_text("image,angle\ntrain0.png,1\ncopy.bmp,2")
    with pytest.raises(wb.InputError, match=f"also in the {name} set.*test3.* is copy"):
        train(set=[f"train.{key}.path={tmp_path / 'leaky.csv'}"], limit=1)


def test_a_neighbouring_frame_in_the_training_set_is_noticed(shared):
    folder = shared / "data/steering/udacity_ch2"
    frames = sorted((folder / "center").iterdir())

    def pictures(paths):
        return [Picture.of(path.stem, "", np.asarray(PIL.Image.open(path))) for path in paths]

    lookout = Lookout(pictures(frames[100:110:2]))
    lookout.compare(pictures(frames[600::100]))
    assert not lookout.near_duplicates("test", "the gain.")
    lookout.compare(pictures(frames[101:110:2]))
    [note] = lookout.near_duplicates("test", "the gain.")
    assert "of the 5 test images have a near-duplicate" in note and "flatters the gain" in note


def test_the_report_names_a_recompressed_test_image(road, train, tmp_path):
    shutil.copy(road.with_name("train0.png"), tmp_path)
    PIL.Image.open(road.with_name("test3.png")).save(tmp_path / "copy.jpg", quality=90)
    (tmp_path / "leaky.csv").write_text("image,angle\ntrain0.png,1\ncopy.jpg,2")
    train(set=[f"train.dataset.path={tmp_path / 'leaky.csv'}"], steps=1)
    assert "test3.png looks like copy.jpg" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("factory", "options", "message"),
    [
        ("Detached", {}, "no gradient passes"),
        ("frozen", {}, "none of its parameters"),
        ("Dense", {"frequency_branch": True}, "starts with Linear"),
        ("Pilot", {"method": "minimax"}, "Did you mean 'minmax'"),
        ("Pilot", {"steps": 0}, "greater than 0"),
        ("Pilot", {"model": lambda batch: batch[:, 0, 0, 0]}, "cannot be trained"),
    ],
)
def test_what_cannot_be_trained(train, request, factory, options, message):
    nets = request.path.with_name("tiny_nets.py")
    with pytest.raises(wb.InputError, match=message):
        train(set=[f"model.factory={nets}:{factory}", "model.weights=null"], **options)


def test_a_suite_without_its_training_keys(train):
    with pytest.raises(wb.InputError, match="no `train` section"):
        train(set=["train=null"])
    with pytest.raises(wb.InputError, match="Did you mean 'single'"):
        train(set=["train.basis=singel"])


def test_a_baseline_that_does_not_fit_is_refused_before_training(road, train, tmp_path):
    other = wb.run(road, out=tmp_path / "other", limit=2, workers=1)
    with pytest.raises(wb.InputError, match="shares only 2 of"):
        train(baseline=other, evaluate=True)
    with pytest.raises(wb.InputError, match="not a run of the suite's own model"):
        train(baseline=other, evaluate=True, limit=2, set=["model.scale=1"])
    assert not (tmp_path / "out/checkpoint.safetensors").exists()


def test_a_loss_that_turns_nan_keeps_the_last_good_weights(train, tmp_path):
    class Poisoned(wb.Method):
        name = "poisoned"

        def examples(self, course, scene, rng):
            example = course.example(scene)
            return [
                example
                if len(course.history) < 3
                else dataclasses.replace(example, label=torch.nan)
            ]

    with pytest.raises(wb.PluginError, match="last good weights, from step 4"):
        train(method=Poisoned(rounds=3))
    kept = safetensors.torch.load_file(tmp_path / "out/weights.safetensors")
    assert all(tensor.isfinite().all() for tensor in kept.values())
    assert not torch.equal(kept["stem.0.weight"], seeded().stem[0].weight)


def test_a_module_is_left_as_it_was(train):
    module, state = seeded().train(), torch.get_rng_state()
    trained = train(model=module, evaluate=True, limit=2)
    assert module.training and torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(module.state_dict(), seeded().state_dict(), rtol=0, atol=0)
    assert not torch.equal(trained.module.stem[0].weight, module.stem[0].weight)
    assert trained.results.fingerprints["model"] != trained.results.baseline.model


def test_a_model_that_needs_contiguous_features(train, request):
    trained = train(set=[f"model.factory={request.path.with_name('tiny_nets.py')}:Viewing"])
    assert trained.log.last.step == 6


def test_batch_norm_learns_its_statistics_only_from_scratch(train, plainly_trained, tmp_path):
    start, weights = plainly_trained.module.stem, [f"model.weights={plainly_trained.weights}"]
    tuned = train(set=weights, learning_rate=1e-6).module.stem
    assert torch.equal(tuned[1].running_mean, start[1].running_mean)
    torch.testing.assert_close(tuned[0].weight, start[0].weight, atol=1e-4, rtol=0)
    anew = train(set=weights, learning_rate=1e-6, scratch=True, out=tmp_path / "anew").module.stem
    assert anew[1].num_batches_tracked == 6
    assert (anew[0].weight - start[0].weight).abs().mean() > 0.03


def test_the_frequency_branch_learns_and_loads_in_a_suite(road, train, tmp_path):
    trained = train(frequency_branch=True, learning_rate=0.05, set=["metrics=[mae]"])
    assert trained.module.stem[0].spectrum.weight.any()
    on_validation = [f"dataset.path={road.with_name('val.csv')}", "metrics=[mae]"]
    loaded = wb.run(trained.folder / "suite.yaml", out=tmp_path / "run", set=on_validation, limit=8)
    assert loaded.score() == pytest.approx(trained.log.last.scores["clean"], rel=1e-4)


def test_depth_counts_layers_in_the_order_in_which_they_run(train):
    start, tuned = seeded(), train(method={"type": "plain", "depth": 0.3}).module
    assert not torch.equal(tuned.stem[0].weight, start.stem[0].weight)
    assert torch.equal(tuned.head[1].weight, start.head[1].weight)
