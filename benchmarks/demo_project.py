"""A project on disk, as a user would have it: the demo's drives as files, and its model in ONNX."""

import csv
import math
import warnings
from pathlib import Path

import cv2
import torch
import yaml

import washboard as wb

_SECONDS_OF_A_CLIP, _FPS = 5, 10
_DRIVE = {"type": "replay", "speed": 15, "wheelbase": 2.85, "steering_ratio": 14.8}
_MOUNT = {"focal": 200, "height": 1.5, "horizon": 48, "fps": _FPS}
_SENSOR = {"f_number": 2, "pixel_pitch": 3, "full_well": 10_000, "read_noise": 2}
_SLICES = [
    "weather",
    {"name": "bends", "column": "label", "abs": True, "min": 5},
    {"name": "dark", "column": "brightness", "max": 125},
]
_OPTICS = [
    {"type": "underexposure", "levels": [1, 3, 5]},
    {"type": "shake", "levels": [1, 3, 5]},
    {"type": "aberration", "levels": [2, 4]},
    {"type": "haze", "levels": [2, 4], "distance": 30},
]


def write_frames(folder: Path, count: int) -> None:
    """Write this many frames, and `labels.csv`."""
    clips = math.ceil(count / _SECONDS_OF_A_CLIP / _FPS)
    changes = ["task=steering", f"dataset.count={clips}", f"dataset.seconds={_SECONDS_OF_A_CLIP}"]
    plan = wb.SuiteCommand(suite="demo-drive", set=changes).plan()
    rows = [["image", "label", "clip", "weather"]]
    for position, sample in enumerate(plan.samples[:count]):
        cv2.imwrite(str(folder / f"{position}.png"), plan.scene(position).image[..., ::-1])
        rows.append([f"{position}.png", sample.label, sample.group, "abc"[position % 3]])
    with (folder / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def write_models(folder: Path) -> None:
    """Write `hardened.onnx`, and the same model from 8-bit weights as `quantised.onnx`."""
    for name in ("hardened", "quantised"):
        command = wb.SuiteCommand(suite=f"demo-{name}", device="cpu")
        module = wb.Engine.load(command.plan(), command.settings).network.function
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                module.eval(),
                (torch.zeros(1, 3, 40, 80),),
                folder / f"{name}.onnx",
                input_names=["frames"],
                dynamic_axes={"frames": {0: "batch"}},
                dynamo=False,
            )


def write_suites(folder: Path) -> None:
    """Write suites for the files in the folder above. Each has 10 conditions besides `clean`."""
    model = {"type": "onnx", "path": "../hardened.onnx", "interpolation": "area", "unit": "degrees"}
    dataset = {"type": "csv", "path": "../labels.csv", "unit": "degrees", "positive": "right"}
    dataset |= {"group_column": "clip", "sequence": True, "camera": _MOUNT | _SENSOR}
    plain = {"task": "steering", "dataset": dataset, "model": model, "drive": _DRIVE}
    plain["scenarios"] = {"single": ["blur", "noise"]}
    suites = {
        "plain": {},
        "gated": {"model": model | {"path": "../quantised.onnx"}, "baseline": "baseline.parquet"},
        "sliced": {"slices": _SLICES},
        "torch": {"model": wb.SuiteCommand(suite="demo-hardened").read_suite().model.as_written()},
        "camera": {"scenarios": {"optics": _OPTICS}},
        "clips": {"scenarios": {"link": ["frozen_frames", "video_compression"]}},
    }
    for name, changes in suites.items():
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(plain | changes))
