from functools import partial
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
import safetensors.torch
import yaml

import washboard as wb
from training.tiny_nets import seeded

NETS = Path(__file__).with_name("tiny_nets.py")
KEEP_LAST = {"type": "gauntlet", "keep": "last", "rounds": 2}


@pytest.fixture(scope="session")
def road(tmp_path_factory):
    """A suite whose frames show a bright bar, at a place that gives the angle."""
    folder, rng = tmp_path_factory.mktemp("road"), np.random.default_rng(0)
    for split, count in (("train", 90), ("val", 12), ("test", 16)):
        rows = ["image,angle"]
        for index in range(count):
            image, place = rng.integers(60, 90, (16, 32, 3), np.uint8), rng.integers(2, 27)
            image[:, place : place + 4] += 120
            PIL.Image.fromarray(image).save(folder / f"{split}{index}.png")
            rows.append(f"{split}{index}.png,{2 * (place - 14)}")
        (folder / f"{split}.csv").write_text("\n".join(rows))
    safetensors.torch.save_file(seeded().state_dict(), folder / "weights.safetensors")

    def data(split):
        return {"type": "csv", "path": f"{split}.csv", "unit": "degrees"}

    suite = {
        "task": "steering",
        "dataset": data("test"),
        "model": {
            "type": "torch",
            "factory": f"{NETS}:Pilot",
            "weights": "weights.safetensors",
            "unit": "degrees",
        },
        "scenarios": {
            "single": [
                "value_darker/4",
                "red_lighter/2",
                "red_lighter/5",
                "red_darker/5",
                "noise/1",
            ],
            "other": ["contrast/1"],
        },
        "train": {"dataset": data("train"), "validation": data("val")},
    }
    (folder / "road.yaml").write_text(yaml.safe_dump(suite))
    return folder / "road.yaml"


@pytest.fixture
def train(road, tmp_path):
    """`wb.train` on that suite: short, without the test runs, and keeping what it learns."""
    quick = {"steps": 6, "evaluate": False, "batch_size": 8, "workers": 1, "progress": False}
    return partial(wb.train, road, out=tmp_path / "out", method=KEEP_LAST, **quick)


@pytest.fixture(scope="session")
def plainly_trained(road, tmp_path_factory):
    out = tmp_path_factory.mktemp("plain")
    method = {"type": "plain", "rounds": 1, "steps": 120, "learning_rate": 0.02}
    return wb.train(road, out=out, method=method, evaluate=False, workers=1)
