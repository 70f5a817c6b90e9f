"""YOLO-family and RT-DETR exports in ONNX."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import file_of
from washboard_plugins.models._heads import Head, Layout, advice, likely_layout
from washboard_plugins.models._inputs import own_keys
from washboard_plugins.models._onnx_file import metadata
from washboard_plugins.models._suppression import UltralyticsSuppression
from washboard_plugins.models._yolo import PADDING_GREY, class_names, size_keys, tight_letterbox
from washboard_plugins.models.onnx import Onnx

_USUAL_SIZE = 640
_USUAL_MASKS = 32
_TASKS_WITH_BOXES = ("detect", "segment", "pose")


@dataclass(frozen=True)
class _Export:
    """What Ultralytics and YOLOv5 note in the files that they export."""

    task: str | None
    names: tuple[str, ...]
    imgsz: Any
    stride: int | None
    is_rtdetr: bool
    is_final: bool
    keypoint_numbers: int

    @classmethod
    def read(cls, path: Path) -> Self:
        origin = f"{metadata(path, 'head')} {metadata(path, 'description')}"
        arguments, keypoints = metadata(path, "args"), metadata(path, "kpt_shape")
        has_nms = isinstance(arguments, dict) and arguments.get("nms") is True
        return cls(
            task=metadata(path, "task"),
            names=class_names(metadata(path, "names")),
            imgsz=metadata(path, "imgsz"),
            stride=metadata(path, "stride"),
            is_rtdetr="rtdetr" in origin.lower().replace("-", ""),
            is_final=has_nms or metadata(path, "end2end") is True,
            keypoint_numbers=math.prod(keypoints) if keypoints else 0,
        )

    def extras(self, outputs: dict[str, wb.Array]) -> int:
        """Return how many numbers follow each box: keypoints, or a coefficient for each mask."""
        masks = [array.shape[1] for array in outputs.values() if array.ndim == 4]
        is_segmenter = masks == [_USUAL_MASKS] or (self.task == "segment" and len(masks) == 1)
        return masks[0] if is_segmenter else self.keypoint_numbers


class YoloOnnx(UltralyticsSuppression, Onnx):
    """A YOLO or RT-DETR export in ONNX. It letterboxes, and suppresses duplicates."""

    name = "yolo_onnx"
    known_keys = ("classes",)
    init_questions = {}
    tasks = ("detection",)

    head: Literal["auto", Layout] = Field(
        "auto",
        description="The output's layout: v5, v8, final, rtdetr or rtdetr_final. `auto` tells by "
        "the file's metadata and the output's shape.",
    )

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        keys = file_of(source, ".onnx")
        if keys is None:
            return None
        export = _Export.read(keys["path"])
        if export.task:
            return keys if export.task in _TASKS_WITH_BOXES else None
        return keys if export.stride or "yolo" in Path(source).name.lower() else None

    def network(self, session: Any) -> wb.Network:
        export = _Export.read(self.path)
        self._check(export)
        plain = super().network(session)

        def forward(batch: wb.Array, /, **inputs: wb.Array) -> Any:
            outputs = plain.function(batch, **inputs)
            if not isinstance(outputs, dict):
                outputs = {session.get_outputs()[0].name: outputs}
            is_nhwc = plain.preprocessing["layout"] == "nhwc"
            height, width = batch.shape[-3:-1] if is_nhwc else batch.shape[-2:]
            with tools.located(self.path):
                found = self._detections(outputs, (height, width), export)
            # The core picks the model's `output` from whatever this returns.
            return found if self.output is None else {self.output: found}

        keys = size_keys(export.imgsz or _USUAL_SIZE) | plain.preprocessing
        processor = None
        is_rtdetr = export.is_rtdetr if self.head == "auto" else self.head.startswith("rtdetr")
        if not is_rtdetr:  # which is trained on stretched images
            keys["letterbox"] = PADDING_GREY
            takes_any_size = "height" not in plain.preprocessing and keys["layout"] == "nchw"
            if takes_any_size and export.stride and not own_keys(self) and "scale" not in keys:
                processor = tight_letterbox(keys, export.stride)
        facts = {"classes": export.names, "clip_boxes": "letterbox" in keys}
        return replace(
            plain, function=forward, preprocessing=keys, facts=facts, processor=processor
        )

    def _check(self, export: _Export) -> None:
        if self.postprocess:
            raise wb.InputError(
                "yolo_onnx decodes the output itself. Remove `postprocess`, or write `type: onnx`."
            )
        if export.task not in (None, *_TASKS_WITH_BOXES):
            raise wb.InputError(
                f"{self.path} is an export for the task '{export.task}', which gives no upright "
                "boxes. Use a detector, or write `type: onnx`."
            )

    def _detections(
        self, outputs: dict[str, wb.Array], size: wb.Size, export: _Export
    ) -> list[dict[str, wb.Array]]:
        output = outputs[self._output_name(outputs)].astype(np.float32, copy=False)
        head = self._head(output, size, export, export.extras(outputs))
        for rows in output:
            head.check(rows)
        return [head.detections(rows, size, self) for rows in output]

    def _output_name(self, outputs: dict[str, wb.Array]) -> str:
        names = list(outputs)
        if self.output is not None:
            choices = dict(enumerate(names)) | {name: name for name in names}
            if self.output not in choices:
                hint = tools.suggest(str(self.output), names)
                raise wb.InputError(f"it has no output {self.output!r}. {hint}")
            return choices[self.output]
        tables = [name for name in names if outputs[name].ndim == 3] or names[:1]
        if len(tables) > 1:
            raise wb.InputError(
                f"several of its outputs could hold the boxes: {tools.abridge(tables)}. Name one "
                "with `output`. YOLOv9 gives an auxiliary branch first, and its main one last."
            )
        return tables[0]

    def _head(self, output: wb.Array, size: wb.Size, export: _Export, extras: int) -> Head:
        shape, classes = output.shape[1:], len(export.names)
        layout: Layout | None
        if self.head != "auto":
            layout = self.head
        elif export.is_rtdetr:
            # Newer releases give a score and a class, and older ones a score for each class.
            has_classes = Head("rtdetr_final").fits(shape) and not (output[..., 5] % 1).any()
            layout = "rtdetr_final" if has_classes else "rtdetr"
        elif export.is_final:
            layout = "final"
        else:
            layout = likely_layout(shape, size, classes, extras)
        if layout and Head(layout, classes, extras).fits(shape):
            return Head(layout, classes, extras)
        named = f" and names {classes} classes" if classes else ""
        raise wb.InputError(
            f"it gives shape {output.shape}{named}, which does not fit `head: {self.head}`. "
            + advice(output[0], classes, extras)
        )
