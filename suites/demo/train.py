"""Trains the demo's two models, from scratch: `python suites/demo/train.py`."""

import shutil
import tempfile
from pathlib import Path

import washboard as wb

HERE = Path(__file__).parent

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in {
            "plain": {"method": "plain", "scratch": True, "set": ["model.weights=null"]},
            "hardened": {},
        }.items():
            trained = wb.train(
                "demo", out=Path(scratch, name), steps=1500, evaluate=False, **options
            )
            shutil.copy(trained.weights, HERE / f"{name}.safetensors")
