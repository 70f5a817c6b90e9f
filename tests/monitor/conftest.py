"""A tiny segmenter and frames of coloured blocks, so that a whole fit takes seconds."""

import shutil

import numpy as np
import PIL.Image
import pytest
import torch
import yaml
from safetensors.torch import save_file

import washboard as wb

NET = '''
import torch
from torch import nn
from torch.nn import functional


class Net(nn.Module):
    """Calls each pixel by its strongest colour. Its deeper layer adds a little of its own."""

    def __init__(self):
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            self.fine = nn.Sequential(nn.Conv2d(3, 6, 4, 4), nn.BatchNorm2d(6))
            self.coarse = nn.Sequential(nn.Conv2d(6, 8, 2, 2), nn.ReLU())
            self.head = nn.Conv2d(8, 3, 1)

    def forward(self, x):
        deep = self.head(self.coarse(self.fine(x)))
        return 20 * x + functional.interpolate(deep, size=(x.shape[2], x.shape[3]))
'''
PLUGIN = """
import washboard as wb
from washboard_plugins.monitor.predictors.agreement import Agreement
from washboard_plugins.monitor.predictors.critic import CriticPredictor
from washboard_plugins.monitor.predictors.paper import Paper

BENCHMARK = (
    {"type": "calibrated_gaussian", "strengths": [0, 8, 16, 32]},
    {"type": "pgd", "steps": 2, "step_size": 8, "strengths": [4, 8, 12, 16]},
)


class Quick(Agreement):
    name = "quick"
    default = False
    benchmark = BENCHMARK

    def calibration(self):
        return (*BENCHMARK, {"type": "chain", "as": "dim", "steps": ["value_darker/3", "noise/1"]})


class Judge(CriticPredictor):
    name = "judge"
    default = False
    benchmark = BENCHMARK

    def practice(self):
        return ({"type": "fgsm", "strengths": [4, 8, 12, 16]}, BENCHMARK[0])

    def calibration(self):
        return BENCHMARK


class Curve(Paper):
    name = "curve"
    benchmark = BENCHMARK


@wb.hookimpl
def washboard_plugins():
    return [Quick, Curve, Judge]
"""
QUIET = {"workers": 1, "progress": False}


def write_frames(folder, count, seed):
    rng = np.random.default_rng(seed)
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for index in range(count):
        mask = rng.integers(0, 3, (4, 6), np.uint8).repeat(8, 0).repeat(8, 1)
        image = 100 + 28 * np.eye(3)[mask] + rng.normal(0, 3, (*mask.shape, 3))
        PIL.Image.fromarray(image.astype(np.uint8)).save(folder / "images" / f"{index}.png")
        PIL.Image.fromarray(mask).save(folder / "masks" / f"{index}.png")


def masks(name):
    folders = {"images": f"{name}/images", "masks": f"{name}/masks"}
    return {"type": "masks", **folders, "classes": ["red", "green", "blue"]}


@pytest.fixture(scope="session")
def new_net():
    scope = {}
    exec(NET, scope)
    return scope["Net"]


@pytest.fixture(scope="session")
def project(tmp_path_factory, new_net):
    folder = tmp_path_factory.mktemp("project")
    for seed, (name, count) in enumerate({"train": 6, "val": 8, "test": 4}.items()):
        write_frames(folder / name, count, seed)
    (folder / "net.py").write_text(NET)
    (folder / "quick.py").write_text(PLUGIN)
    save_file(new_net().state_dict(), folder / "net.safetensors")
    other = new_net().state_dict() | {"head.bias": torch.zeros(3)}
    save_file(other, folder / "other.safetensors")
    fit = {
        "task": "segmentation",
        "plugins": ["quick.py"],
        "dataset": masks("val"),
        "model": {"type": "torch", "factory": "net.py:Net", "weights": "net.safetensors"},
        "train": {"dataset": {"type": "images", "path": "train/images"}},
        "scenarios": {"own": ["calibrated_gaussian@8", "value_darker/3", "pgd@4", "blur/2"]},
    }
    (folder / "fit.yaml").write_text(yaml.safe_dump(fit))
    (folder / "test.yaml").write_text(
        yaml.safe_dump({"extends": "fit.yaml", "dataset": masks("test")})
    )
    return folder


@pytest.fixture(scope="session")
def fit(project):
    def fit(out, **options):
        options = {"predictors": ["quick", "curve"], "steps": 60, **QUIET} | options
        return wb.monitor_fit(project / "fit.yaml", out=out, **options)

    return fit


@pytest.fixture(scope="session")
def saved(project, fit):
    return fit(project / "monitor")


@pytest.fixture(scope="session")
def evaluated(project, saved):
    return wb.monitor_evaluate(
        saved.folder, project / "test.yaml", out=project / "evaluated", **QUIET
    )


@pytest.fixture
def copy(saved, tmp_path):
    return shutil.copytree(saved.folder, tmp_path / "copy")
