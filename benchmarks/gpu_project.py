"""The made-up data, weights and suites that gpu.py runs on. Nothing is downloaded."""

import json
from pathlib import Path

import numpy as np
import PIL.Image
import safetensors.torch
import torch
import yaml
from gpu_nets import Classifier, Segmenter

from washboard_plugins.models._ultralytics import library

NETS = Path(__file__).with_name("gpu_nets.py")
CLASSES = ["red", "green", "blue"]
SIZE = {"height": 32, "width": 48}
MODULES = {
    "steering": "Pilot",
    "classification": "Classifier",
    "segmentation": "Segmenter",
    "detection": "Detector",
}
YOLO = """
[net]
width=64
height=64
channels=3
[convolutional]
batch_normalize=1
filters=8
size=3
stride=8
pad=1
activation=leaky
[convolutional]
filters=8
size=1
activation=linear
[yolo]
mask=0
anchors=20,28
classes=3
num=1
"""


def write_project(folder: Path, frames: int) -> None:
    """Write three sets of frames, weights, and a suite that is named after each task."""
    for seed, split in enumerate(("train", "test", "new")):
        _write_split(folder / split, frames, np.random.default_rng(seed))
    torch.manual_seed(0)
    safetensors.torch.save_file(Segmenter().state_dict(), folder / "weights.safetensors")
    for task, module in MODULES.items():
        model = {"type": "torch", "factory": f"{NETS}:{module}", "weights": "weights.safetensors"}
        model |= {"steering": {"unit": "degrees"}, "detection": {"classes": CLASSES}}.get(task, {})
        suite = {
            "task": task,
            "model": model,
            "dataset": _dataset(task, "test"),
            "train": {"dataset": _dataset(task, "train")},
            "scenarios": {"single": ["blur/3", "noise/2", "value_darker/3", "distortion/2"]},
        }
        (folder / f"{task}.yaml").write_text(yaml.safe_dump(suite))


def _dataset(task: str, split: str) -> dict:
    images = f"{split}/images"
    return {
        "steering": {"type": "csv", "path": f"{split}/angles.csv", "unit": "degrees"},
        "classification": {"type": "csv", "path": f"{split}/colours.csv", "classes": CLASSES},
        "segmentation": {"type": "masks", "masks": f"{split}/masks", "classes": [*CLASSES, "rest"]},
        "detection": {"type": "coco", "path": f"{split}/boxes.json"},
    }[task] | {"images": images}


def _write_split(folder: Path, frames: int, rng: np.random.Generator) -> None:
    angles, colours = ["image,angle,speed"], ["image,label"]
    coco = {"images": [], "annotations": []}
    coco["categories"] = [{"id": at + 1, "name": name} for at, name in enumerate(CLASSES)]
    for part in ("images", "masks"):
        (folder / part).mkdir(parents=True)
    for at in range(frames):
        name, colour = f"{at:03}.png", at % 3
        top, left = int(rng.integers(17)), int(rng.integers(33))
        mask = np.full(tuple(SIZE.values()), 3, np.uint8)
        mask[top : top + 16, left : left + 16] = colour
        image = rng.normal(110, 4, (*mask.shape, 3)) + rng.uniform(25, 60) * np.eye(4, 3)[mask]
        PIL.Image.fromarray(image.astype(np.uint8)).save(folder / "images" / name)
        PIL.Image.fromarray(mask).save(folder / "masks" / name)
        angles.append(f"{name},{left - 16},{at}")
        colours.append(f"{name},{CLASSES[colour]}")
        coco["images"].append({"id": at, "file_name": name, **SIZE})
        box = {"bbox": [left, top, 16, 16], "area": 256, "category_id": colour + 1}
        coco["annotations"].append({"id": at + 1, "image_id": at, **box})
    (folder / "angles.csv").write_text("\n".join(angles))
    (folder / "colours.csv").write_text("\n".join(colours))
    (folder / "boxes.json").write_text(json.dumps(coco))


def write_model(kind: str, folder: Path) -> tuple[str, dict]:
    """Write a model for a loader, with random weights. Return its task and its suite section."""
    torch.manual_seed(0)
    folder.mkdir(exist_ok=True)
    file, example = folder / "model", (torch.zeros(2, 3, *SIZE.values()),)
    if kind == "darknet":
        file.write_text(YOLO)
        values = torch.cat([torch.rand(4 * 8) + 0.5, torch.randn(8 * 27 + 8 + 8 * 8) / 3])
        header = np.array([0, 2, 0, 0, 0], np.int32)
        weights = file.with_suffix(".weights")
        weights.write_bytes(header.tobytes() + values.numpy().tobytes())
        return "detection", {"type": kind, "cfg": file, "weights": weights, "names": CLASSES}
    if kind == "transformers":
        _write_detr(folder)
        return "detection", {"type": kind, "path": folder}
    if kind == "ultralytics":
        file = file.with_suffix(".pt")
        _write_ultralytics(file)
        return "detection", {"type": kind, "path": file, "trusted": True}
    if kind in ("timm", "torchvision"):
        import torchvision

        file = file.with_suffix(".safetensors")
        safetensors.torch.save_file(torchvision.models.resnet18(num_classes=3).state_dict(), file)
        keys = {"id": "resnet18", "weights": file, "args": {"num_classes": 3}, **SIZE}
        return "classification", {"type": kind, **keys}
    module = Classifier().eval()
    if kind == "torchscript":
        torch.jit.save(torch.jit.trace(module, example), file)
    elif kind == "torch_export":
        file = file.with_suffix(".pt2")
        torch.export.save(torch.export.export(module, example), file)
    else:
        torch.onnx.export(module, example, file, dynamo=False)
    return "classification", {"type": kind, "path": file}


def _write_detr(folder: Path) -> None:
    import transformers

    backbone = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])
    config = transformers.DetrConfig(
        backbone_config=backbone,
        d_model=16,
        num_queries=5,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        init_std=0.5,
        id2label=dict(enumerate(CLASSES)),
    )
    transformers.DetrForObjectDetection(config).save_pretrained(folder)
    transformers.DetrImageProcessor(size=SIZE).save_pretrained(folder)


def _write_ultralytics(file: Path) -> None:
    with library():
        from ultralytics.nn.tasks import DetectionModel

        backbone = [[-1, 1, "Conv", [16, 3, 2]] for _ in range(5)]
        config = {"nc": 3, "backbone": backbone, "head": [[[2, 3, 4], 1, "Detect", ["nc"]]]}
        module = DetectionModel(config, verbose=False)
    for layer in module.modules():
        if isinstance(layer, torch.nn.Conv2d) and layer.weight.requires_grad:
            torch.nn.init.kaiming_normal_(layer.weight)
    for branch in module.model[-1].cv3:
        torch.nn.init.zeros_(branch[-1].bias)  # so that it is sure of some boxes
    module.names = dict(enumerate(CLASSES))
    torch.save({"model": module, "train_args": {"imgsz": 64, "task": "detect"}}, file)
