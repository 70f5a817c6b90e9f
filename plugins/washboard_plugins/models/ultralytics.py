"""Ultralytics' YOLO and RT-DETR models, from a checkpoint or as an object."""

import copy
import math
from typing import Any

from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.models._files import archived, file_of
from washboard_plugins.models._inputs import own_keys
from washboard_plugins.models._published import is_instance
from washboard_plugins.models._suppression import UltralyticsSuppression
from washboard_plugins.models._yolo import (
    PADDING_GREY,
    class_names,
    classifier_keys,
    size_keys,
    tight_letterbox,
)

_TASKS = {
    "detect": "detection",
    "segment": "detection",
    "pose": "detection",
    "classify": "classification",
    "semantic": "segmentation",
}


class Ultralytics(UltralyticsSuppression, wb.Model):
    """A YOLO or RT-DETR checkpoint from Ultralytics, with its own preprocessing and classes."""

    name = "ultralytics"
    known_keys = ("classes",)
    init_questions = {"trusted": True}
    tasks = ("detection", "classification", "segmentation")

    path: wb.ExistingPath | None = Field(None, description="The .pt file.")
    trusted: bool = Field(
        False, description="The file is a pickle, which can run any code. Give true to load it."
    )
    imgsz: PositiveInt | None = Field(None, description="By default, the size it was trained at.")

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        keys = file_of(source, ".pt")
        pickle = keys and archived(keys["path"], "data.pkl")
        return keys if pickle and b"cultralytics.nn." in pickle else None

    @classmethod
    def takes(cls, model: object) -> bool:
        return is_instance(model, "ultralytics", "Model", "BaseModel")

    def load(self, task: str, device: str) -> wb.Network:
        if self.path is None:
            raise wb.InputError("an ultralytics model needs a `path`. Give its .pt file.")
        if not self.trusted:
            raise wb.InputError(
                f"{self.path} is a pickle, and loading one can run any code. If you trust where it "
                "came from, give `trusted: true`. Otherwise export it, and use `type: yolo_onnx`."
            )
        from washboard_plugins.models._ultralytics import unpickled

        return self._network(unpickled(self.path), task, device)

    def adopt(self, model: Any, task: str, device: str) -> wb.Network:
        # Only the inner network is used, since `train()` on the outer object starts a training.
        module = model.model if is_instance(model, "ultralytics", "Model") else model
        return self._network(copy.deepcopy(module), task, device)

    def _network(self, module: Any, task: str, device: str) -> wb.Network:
        from washboard_plugins.models import _ultralytics

        if not is_instance(module, "ultralytics", "BaseModel"):
            raise wb.InputError(
                f"this Ultralytics model runs an export ({module}). Give the .pt file, or an ONNX "
                "file under `type: yolo_onnx`."
            )
        if self.output is not None or self.postprocess:
            raise wb.InputError(
                "an ultralytics model takes no `output` or `postprocess`. Remove it."
            )
        kind = _ultralytics.task_of(module)
        if _TASKS.get(kind) != task:
            fix = f"Write `task: {_TASKS[kind]}`." if kind in _TASKS else "Use another model."
            raise wb.InputError(f"this Ultralytics model is for '{kind}', not {task}. {fix}")

        stride = max(int(module.stride.max()), 32)
        imgsz = self.imgsz or _ultralytics.trained_size(module)
        keys: dict[str, Any] = {
            name: math.ceil(side / stride) * stride for name, side in size_keys(imgsz).items()
        }
        if module.yaml.get("channels") == 1:
            keys["color"] = "gray"
        facts: dict[str, Any] = {"classes": class_names(module.names)}
        processor = None
        if task == "classification":
            keys |= classifier_keys(imgsz) | _ultralytics.normalisation(module)
        elif not _ultralytics.is_rtdetr(module):  # which is trained on stretched images
            keys["letterbox"], facts["clip_boxes"] = PADDING_GREY, True
            processor = None if own_keys(self) else tight_letterbox(keys, stride)
        if self.height and task == "classification":
            keys.pop("shorter_side", None)
        function = _ultralytics.wrapped(module, task, self)
        return wb.TorchNetwork(function, keys, facts, device=device, processor=processor)
