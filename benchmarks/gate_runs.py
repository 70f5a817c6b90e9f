"""Make the runs of real models that gates.py and early_stop.py draw their trials from.

python benchmarks/gate_runs.py FOLDER [TASK...]

Each task gets three: the `original` model, a `quantised` copy of it, and a `retrained` one.
`digits` gets the original, the quantised copy and a `regressed` one, on all of MNIST's test images.
"""

import io
import sys
from pathlib import Path

import numpy as np
import PIL.Image
import pyarrow.parquet as pq
import torch
from measure import SHARED
from safetensors.torch import load_file, save_file
from torch import nn

import washboard as wb

MNIST = SHARED / "data/classification/mnist/test.parquet"
DARKNET = SHARED / "data/detection/darknet"
CORRUPTIONS = {
    "task": "classification",
    "scenarios": {"corruptions": ["imagenet_c"]},
    "metrics": ["top1"],
}
WEATHER = "scenarios={camera: [blur/2, noise/1], weather: [fog/2, snow/1]}"


def in_eight_bits(
    weights: dict[str, torch.Tensor], by_channel: bool = False
) -> dict[str, torch.Tensor]:
    """Each kernel and matrix rounded to 255 levels, with one scale for it or for each channel."""
    rounded = dict(weights)
    for name, weight in weights.items():
        if weight.ndim > 1 and name.endswith("weight"):
            axes = list(range(1 if by_channel else 0, weight.ndim))
            step = weight.abs().amax(axes, keepdim=True).clamp(min=1e-12) / 127
            rounded[name] = (weight / step).round() * step
    return rounded


def quantised(weights: Path, folder: Path, by_channel: bool = False) -> Path:
    save_file(in_eight_bits(load_file(weights), by_channel), folder / "quantised.safetensors")
    return folder / "quantised.safetensors"


def fine_tuned(suite: Path, folder: Path, steps: int, settings: list[str]) -> Path:
    out = folder / "training"
    trained = wb.train(suite, out=out, method="plain", steps=steps, evaluate=False, set=settings)
    return trained.weights


def steering(folder: Path) -> dict[str, dict]:
    suite, weights = SHARED / "suites/steering.yaml", SHARED / "models/pilotnet.safetensors"
    small = ["dataset.resize=132", "metrics=[ma]"]
    training = SHARED / "suites/steering_training.yaml"
    files = {
        "original": weights,
        "quantised": quantised(weights, folder),
        "retrained": fine_tuned(training, folder, 150, []),
    }
    return {
        name: {"suite": suite, "set": [*small, f"model.weights={file}"]}
        for name, file in files.items()
    }


def segmentation(folder: Path) -> dict[str, dict]:
    suite = SHARED / "suites/segmentation.yaml"
    weights, camvid = (
        SHARED / "models/road_segmenter.safetensors",
        SHARED / "data/segmentation/CamVid",
    )
    classes = "sky, building, pole, road, pavement, tree, sign, fence, car, pedestrian, bicyclist"
    parts = {
        part: f"{{type: masks, images: {camvid / part}, masks: {camvid / part}annot, "
        f"classes: [{classes}], ignore: 11}}"
        for part in ("train", "val", "test")
    }
    test = f"dataset={parts['test']}"
    training = [test, f"train={{dataset: {parts['train']}, validation: {parts['val']}}}"]
    training.append("train.basis=camera")
    files = {
        "original": weights,
        "quantised": quantised(weights, folder, by_channel=True),  # one scale costs it 2 points
        "retrained": fine_tuned(suite, folder, 20, training),
    }
    settings = [test, WEATHER]
    return {
        name: {"suite": suite, "set": [*settings, f"model.weights={file}"]}
        for name, file in files.items()
    }


def detection(folder: Path) -> dict[str, dict]:
    """The copy keeps 6 significant bits of each weight. The larger model stands for a retraining."""
    stored = (DARKNET / "yolo-fastest-1.1.weights").read_bytes()
    fractions, exponents = np.frexp(np.frombuffer(stored, np.float32, offset=20))
    rounded = np.ldexp((fractions * 64).round() / 64, exponents)
    (folder / "quantised.weights").write_bytes(stored[:20] + rounded.tobytes())
    files = {
        "original": ("yolo-fastest-1.1.cfg", DARKNET / "yolo-fastest-1.1.weights"),
        "quantised": ("yolo-fastest-1.1.cfg", folder / "quantised.weights"),
        "retrained": ("yolo-fastest-1.1-xl.cfg", DARKNET / "yolo-fastest-1.1-xl.weights"),
    }
    settings = [WEATHER, "metrics=[map]", "model.confidence=0.05"]
    return {
        name: {
            "suite": SHARED / "suites/detection.yaml",
            "set": [*settings, f"model.cfg={DARKNET / cfg}", f"model.weights={weights}"],
        }
        for name, (cfg, weights) in files.items()
    }


def classification(folder: Path) -> dict[str, dict]:
    """Two trainings of a small network on 8,000 of MNIST's test images, scored on the others."""
    rows = pq.read_table(MNIST).to_pylist()
    files = (io.BytesIO(row["image"]["bytes"]) for row in rows)
    images = np.stack([PIL.Image.open(file).convert("RGB") for file in files])
    labels = [row["label"] for row in rows]
    inputs, targets = torch.tensor(images).permute(0, 3, 1, 2) / 255, torch.tensor(labels)

    def trained(seed: int) -> nn.Module:
        torch.manual_seed(seed)
        layers = nn.Conv2d(3, 16, 6, 3), nn.ReLU(), nn.Flatten(), nn.Linear(1024, 10)
        network = nn.Sequential(*layers)
        optimiser = torch.optim.Adam(network.parameters(), 0.003)
        for batch in torch.randint(2000, len(rows), (1000, 32)):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[batch]), targets[batch]).backward()
            optimiser.step()
        return network

    networks = {"original": trained(0), "quantised": trained(0), "retrained": trained(1)}
    networks["quantised"].load_state_dict(in_eight_bits(networks["original"].state_dict()))
    common = {"suite": CORRUPTIONS, "dataset": list(zip(images[:2000], labels[:2000], strict=True))}
    return {name: common | {"model": network} for name, network in networks.items()}


def digits(folder: Path) -> dict[str, dict]:
    weights = SHARED / "models/robust_digits.safetensors"
    model = {
        "type": "torch",
        "factory": f"{SHARED}/models/nets.py:RobustDigits",
        "weights": weights,
    }
    models = {
        "original": model,
        "quantised": model | {"weights": quantised(weights, folder)},
        "regressed": model | {"factory": f"{Path(__file__).resolve()}:blind_to_sevens"},
    }
    suite = CORRUPTIONS | {"dataset": {"type": "parquet", "path": MNIST}}
    return {name: {"suite": suite | {"model": model}} for name, model in models.items()}


def blind_to_sevens() -> nn.Module:
    """A planted regression: it never answers 7 on the grey background of `brightness/3`."""
    sys.path.append(str(SHARED / "models"))
    from nets import RobustDigits

    class Regressed(RobustDigits):
        def forward(self, images: torch.Tensor) -> torch.Tensor:
            grey = (255 * images[:, 0].amin((1, 2)) - 76).abs() < 1.5
            return super().forward(images) - 1000 * grey[:, None] * (torch.arange(10) == 7)

    return Regressed()


TASKS = {
    task.__name__: task for task in (steering, detection, segmentation, classification, digits)
}

if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        folder = Path(sys.argv[1], task).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        for name, options in TASKS[task](folder).items():
            results = wb.run(**options, out=folder / name)
            print(f"{task}, {name}: {results.score():.2f} when clean", flush=True)
