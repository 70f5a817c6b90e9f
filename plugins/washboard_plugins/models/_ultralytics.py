"""Ultralytics' networks as modules that the tasks can read. This module imports torch."""

import copy
import logging
import os
import shutil
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import cv2
import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn

from washboard import tools
from washboard_plugins.models._files import reading
from washboard_plugins.models._heads import Head
from washboard_plugins.models._suppression import UltralyticsSuppression

_OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}
_REPLACED_ON_IMPORT = (
    (torch, "save"),
    (PIL.Image, "open"),
    (cv2, "imread"),
    (cv2, "imwrite"),
    (cv2, "imshow"),
)
_SILENCED_ON_IMPORT = ("coremltools", "sentry_sdk")
_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def library() -> Iterator[ModuleType]:
    """Give the ultralytics package, offline, and then undo what it has done to this process."""
    with _ONE_AT_A_TIME, ExitStack() as undo, warnings.catch_warnings(), np.printoptions():
        for owner, name in _REPLACED_ON_IMPORT:
            undo.callback(setattr, owner, name, getattr(owner, name))
        for logger in map(logging.getLogger, _SILENCED_ON_IMPORT):
            undo.callback(logger.setLevel, logger.level)
        undo.callback(cv2.setNumThreads, cv2.getNumThreads())
        printing = torch._tensor_str.PRINT_OPTS
        undo.callback(vars(printing).update, vars(copy.copy(printing)))
        undo.callback(_restore_environment, dict(os.environ))
        os.environ.update(_OFFLINE)
        yield tools.require("ultralytics", "ultralytics-opencv-headless")


def _restore_environment(variables: dict[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)


def unpickled(path: Path) -> Any:
    with (
        library() as ultralytics,
        reading(path, "an Ultralytics checkpoint"),
        tempfile.TemporaryDirectory() as folder,
    ):
        # Ultralytics rewrites some names, such as yolov5n.pt, and then downloads another model.
        return ultralytics.YOLO(shutil.copyfile(path, Path(folder, "model.pt"))).model


def task_of(module: Any) -> str:
    from ultralytics.nn.tasks import guess_model_task

    return getattr(module, "task", None) or guess_model_task(module)


def is_rtdetr(module: Any) -> bool:
    return type(module.model[-1]).__name__ == "RTDETRDecoder"


def trained_size(module: Any) -> Any:
    arguments = getattr(module, "args", {})
    arguments = arguments if isinstance(arguments, dict) else vars(arguments)
    return arguments.get("imgsz") or 640


def normalisation(module: Any) -> dict[str, Any]:
    """Return the mean and std in the transforms that a classifier was saved with."""
    for step in getattr(getattr(module, "transforms", None), "transforms", ()):
        if hasattr(step, "mean"):
            return {"mean": tuple(map(float, step.mean)), "std": tuple(map(float, step.std))}
    return {}


def wrapped(module: Any, task: str, suppression: UltralyticsSuppression) -> nn.Module:
    """Return the network as Ultralytics itself would run it. This changes `module`."""
    with library():
        from ultralytics.utils import DEFAULT_CFG

        # Of a network with two heads, releases differ in which they use by default.
        if DEFAULT_CFG.get("nms", False) is None and getattr(module, "end2end", False):
            module.end2end = False
        module = module.float().eval().fuse(verbose=False)
    return _Detector(module, suppression) if task == "detection" else _Scores(module)


class _Scores(nn.Module):
    def __init__(self, model: nn.Module):
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        output = self.model(images)
        return output[1] if isinstance(output, tuple) else output  # probabilities, then logits


class _Detector(nn.Module):
    def __init__(self, model: Any, suppression: UltralyticsSuppression):
        super().__init__()
        self.model, self.suppression = model, suppression

    def forward(self, images: Tensor) -> list[dict[str, Any]]:
        output = self.model(images)
        while isinstance(output, list | tuple):  # masks and raw logits follow the boxes
            output = output[0]
        head, size = self._head(output), (images.shape[2], images.shape[3])
        return [
            {name: torch.as_tensor(part).to(images.device) for name, part in found.items()}
            for found in (head.detections(rows, size, self.suppression) for rows in output.float())
        ]

    def _head(self, output: Tensor) -> Head:
        classes = len(self.model.names)
        if is_rtdetr(self.model):
            chooses = hasattr(self.model.model[-1], "postprocess")  # as it does in newer releases
            return Head("rtdetr_final" if chooses else "rtdetr", classes)
        if getattr(self.model, "end2end", False):
            return Head("final", classes, extras=output.shape[2] - 6)
        return Head("v8", classes, extras=output.shape[1] - 4 - classes)
