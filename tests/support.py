"""A small steering project on disk, and ways to run it."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import yaml

import washboard as wb
from washboard.store import StoredRun
from washboard.testing import picture

MODEL = '''
def predict(batch):
    """Steers by how much brighter the right half is than the left."""
    half = batch.shape[3] // 2
    return (batch[..., half:].mean((1, 2, 3)) - batch[..., :half].mean((1, 2, 3))) * 255
'''

BANDING = '''
import washboard as wb

class Banding(wb.Perturbation):
    """Dim one row in every few."""

    name = "banding"
    levels = (0.1, 0.3, 0.5, 0.7, 0.9)
    period: int = 4

    def apply(self, image: wb.Image, strength: float, rng: wb.Rng) -> wb.Image:
        out = image.copy()
        out[:: self.period] = out[:: self.period] * (1 - strength)
        return out

@wb.hookimpl
def washboard_plugins():
    return [Banding]
'''
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}


def unavailable(reason):
    """Skip, or fail where everything is required."""
    (pytest.fail if os.environ.get("WASHBOARD_REQUIRE_ALL") else pytest.skip)(reason)


def frames(count, size=(24, 32)):
    """(image, angle) pairs that `predict` gets right."""
    images = [picture(size, seed) for seed in range(count)]
    half = size[1] // 2
    return [(image, float(image[:, half:].mean() - image[:, :half].mean())) for image in images]


def touch(folder, names):
    """Make empty files, for a test that never decodes them."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def predict(batch):
    scope = {}
    exec(MODEL, scope)
    return scope["predict"](batch)


def suite(**keys):
    """For a model and a dataset that are given as objects."""
    units = {"dataset": {"unit": "degrees"}, "model": {"unit": "degrees"}}
    return {"task": "steering", **units, **keys}


@dataclass
class Project:
    folder: Path

    @classmethod
    def create(cls, folder, count=21):
        (folder / "images").mkdir(parents=True)
        rows = ["image,angle"]
        for index, (image, angle) in enumerate(frames(count)):
            PIL.Image.fromarray(image).save(folder / "images" / f"{index:03}.png")
            rows.append(f"{index:03}.png,{angle}")
        (folder / "labels.csv").write_text("\n".join(rows) + "\n")
        (folder / "model.py").write_text(MODEL)
        project = cls(folder)
        project.write()
        return project

    @property
    def suite(self):
        return self.folder / "suite.yaml"

    def write(self, **keys):
        document = {
            "task": "steering",
            "dataset": {"type": "csv", "path": "labels.csv", "images": "images", "unit": "degrees"},
            "model": {"type": "callable", "function": "model.py:predict", "unit": "degrees"},
            "scenarios": {"camera": ["noise", "blur/3"], "weather": ["fog/2"]},
        }
        self.suite.write_text(yaml.safe_dump(document | keys, sort_keys=False))

    def run(self, out="out", **options):
        return wb.run(self.suite, out=self.folder / out, **options)

    def command(self, *arguments, **keywords):
        return washboard(*arguments, cwd=self.folder, **keywords)


def washboard(*arguments, **keywords):
    command = [sys.executable, "-m", "washboard", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=900, **keywords)


def predictions(results):
    """By condition, then sample."""
    run = StoredRun.open(results.folder)
    samples = np.array(run.manifest.samples)[run.finished].tolist()
    return {
        condition.id: dict(zip(samples, run.columns(index)["prediction"].tolist(), strict=True))
        for index, condition in enumerate(run.manifest.conditions)
    }
