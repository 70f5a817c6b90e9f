"""Every kind of plugin can come from a separately installed package."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

import washboard as wb
from support import frames, suite
from washboard.cli import execute

pytestmark = pytest.mark.filterwarnings("ignore::washboard.registry.PluginWarning")
BRIGHT = {"task": "is_bright", "dataset": "cards", "model": "meter", "scenarios": {"a": ["night"]}}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    package = shutil.copytree(Path(__file__).with_name("outside"), folder / "package")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation"]
    subprocess.run([*pip, "--target", folder / "site", package], check=True)
    return folder / "site"


@pytest.fixture(autouse=True)
def installed(site, monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(tmp_path)


def test_it_offers_every_kind_and_a_broken_module_is_named():
    with pytest.warns(match="a_broken_one.*absent_module"):
        plugins = [entry.plugin for entry in wb.list_plugins() if entry.plugin]
    offered = {plugin.kind for plugin in plugins if plugin.__module__ == "outside"}
    assert offered == {plugin.kind for plugin in plugins}


def test_its_task_dataset_model_conditions_scores_and_report_make_a_run():
    results = wb.run(BRIGHT, baseline="coin")
    assert [results.score(name) for name in ("clean", "dim/1", "dim/2")] == [100, 100, 0]
    assert (results.score("a", "worst"), results.score("a", "mce")) == (0, 100)
    assert "Blind under dim/2." in results.findings
    assert (results.folder / "headline.txt").read_text() == "100"


def test_its_command_has_flags_a_twin_a_suite_section_and_a_page(capsys):
    Path("suite.yaml").write_text(yaml.safe_dump(BRIGHT))
    assert execute(["weak", "suite.yaml", "--out", "out"]) == 1
    assert "Weak: dim/2" in capsys.readouterr().out
    assert "dim/2" in Path("out/weak.html").read_text()
    assert execute(["weak", "suite.yaml", "--bar", "0"]) == 0
    assert execute(["weak", "suite.yaml", "--bar", "-1"]) == 2
    assert "--bar -1" in capsys.readouterr().err
    with_section = BRIGHT | {"weak": {"bar": 101}}
    assert list(wb.weak(with_section)) == ["clean", "dim/1", "dim/2"]
    assert wb.weak(with_section, bar=50) == {"dim/2": 0}
    assert "bar" in wb.schema()["properties"]["weak"]["properties"]
    with pytest.raises(wb.InputError, match="Did you mean 'bar'"):
        wb.validate(BRIGHT | {"weak": {"barr": 1}})


def test_its_attack_joins_auto():
    scenarios = {"a": [{"type": "auto", "members": ["darken"], "strengths": [8]}]}
    grey = [(np.full((8, 8, 3), 100, np.uint8), 100)]
    keys = suite(scenarios=scenarios, metrics=["mae"])
    results = wb.run(keys, model=lambda batch: 255 * batch.mean((1, 2, 3)), dataset=grey)
    assert results.score("auto@8") == pytest.approx(8, abs=0.01)


def test_its_simulator_is_driven():
    keys = {"task": "driving", "model": {"unit": "degrees"}, "drive": {"type": "ice"}}
    keys["scenarios"] = {"a": ["blur/1"]}
    results = wb.drive(keys, model=lambda batch: np.full(len(batch), 30.0))
    assert results.score() == pytest.approx(1 / 0.004)  # it is 1.2 m out after 4 m


def test_its_method_trains(project):
    model = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 24 * 32, 1))
    labels = {"type": "csv", "path": "labels.csv", "images": "images", "unit": "degrees"}
    project.write(train={"dataset": labels, "basis": "weather", "steps": 4})
    trained = wb.train(
        project.suite, model=model, dataset=frames(30)[25:], method="unchanged", evaluate=False
    )
    assert (trained.log.method["type"], trained.log.last.step) == ("unchanged", 4)


def test_its_predictor_is_calibrated(project):
    images = {"type": "images", "path": str(project.folder / "images")}
    keys = {
        "task": "segmentation",
        "dataset": {"classes": ["a", "b"]},
        "train": {"dataset": images},
    }
    masked = [(image, (image[..., 0] > 128).astype(np.uint8)) for image, _ in frames(30)[24:]]
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 2, 4, 4))
    saved = wb.monitor_fit(keys, model=model, dataset=masked, predictors=["greyness"], steps=2)
    with wb.open_monitor(saved, model=model) as monitor:
        assert monitor(np.full((24, 32, 3), 51, np.uint8)).signals == {"grey": pytest.approx(0.2)}
