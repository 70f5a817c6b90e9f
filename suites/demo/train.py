"""Makes the demo's three models, from scratch: `python suites/demo/train.py`."""

import shutil
import tempfile
from pathlib import Path

from safetensors.torch import load_file, save_file

import washboard as wb

HERE = Path(__file__).parent


def quantise(source: Path, target: Path) -> None:
    """Round each kernel and matrix to 255 levels."""
    weights = load_file(source)
    for name, weight in weights.items():
        if weight.ndim > 1:
            step = weight.abs().max() / 127
            weights[name] = (weight / step).round() * step
    save_file(weights, target)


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
    quantise(HERE / "hardened.safetensors", HERE / "quantised.safetensors")
