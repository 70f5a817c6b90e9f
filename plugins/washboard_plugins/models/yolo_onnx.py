"""YOLO-family ONNX exports."""

import ast
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import Field

import washboard as wb
from washboard_plugins.models._suppression import Suppression, not_finite
from washboard_plugins.models.onnx import Onnx
from washboard_plugins.tasks.detection.boxes import from_centres

_PADDING_GREY = 114
_USUAL_SIZE = (640, 640)
_MOST_FINAL_BOXES = 1000  # a head that has yet to choose gives thousands


class YoloOnnx(Onnx, Suppression):
    """A YOLO export in ONNX, in the layout of v5 or v8. Letterboxes, and suppresses duplicates."""

    name = "yolo_onnx"
    settles = ("classes",)
    asks = {}
    tasks = ("detection",)

    head: Literal["auto", "v5", "v8", "final"] = Field(
        "auto",
        description="The output's layout. v5: N x boxes x (5 + classes); v8: N x (4 + classes) x "
        "boxes; final: N x boxes x (corners, score, class). `auto` tells by its shape.",
    )

    @classmethod
    def recognise(cls, source: str) -> dict[str, Any] | None:
        return super().recognise(source) if "yolo" in Path(source).name.lower() else None

    def network(self, session: Any) -> wb.Network:
        if self.output is not None or self.postprocess:
            raise wb.InputError(
                "yolo_onnx decodes the file's first output itself. Remove `output` and "
                "`postprocess`, or write `type: onnx`."
            )
        plain = super().network(session)
        metadata = session.get_modelmeta().custom_metadata_map
        names = _names(_literal(metadata.get("names")))

        def forward(batch: wb.Array) -> list[dict[str, wb.Array]]:
            output = plain.function(batch)
            first = next(iter(output.values())) if isinstance(output, dict) else output
            head = self._head(first.shape, len(names))
            return [self._decode(rows.astype(np.float32, copy=False), head) for rows in first]

        height, width = np.broadcast_to(_literal(metadata.get("imgsz")) or _USUAL_SIZE, 2).tolist()
        usual = {"height": height, "width": width, "letterbox": _PADDING_GREY}
        return replace(
            plain,
            function=forward,
            preprocessing=usual | plain.preprocessing,
            facts={"classes": names, "clip_boxes": True},
        )

    def _head(self, shape: tuple[int, ...], classes: int) -> str:
        """The one layout that fits this shape, and this many classes if that is not 0."""
        _, rows, columns = shape if len(shape) == 3 else (0, 0, 0)
        fits = {
            "final": columns == 6,
            "v5": columns == 5 + classes if classes else columns > 5,
            "v8": rows == 4 + classes if classes else rows > 4,
        }
        likely = {
            "final": rows <= _MOST_FINAL_BOXES,
            "v5": bool(classes) or rows > columns,
            "v8": bool(classes) or rows < columns,
        }
        for head in fits:
            if fits[head] and (self.head == head or (self.head == "auto" and likely[head])):
                return head
        raise wb.InputError(
            f"{self.path} gives shape {shape}"
            + (f" and names {classes} classes" if classes else "")
            + f", which does not fit `head: {self.head}`. Export a plain detector, "
            "or write `type: onnx` with a `postprocess` function."
        )

    def _decode(self, output: wb.Array, head: str) -> dict[str, wb.Array]:
        if not np.isfinite(output.sum()):
            return not_finite()
        if head == "final":
            rows = output[output[:, 4] > self.confidence]
            rows = rows[np.argsort(-rows[:, 4], kind="stable")[: self.max_detections]]
            return {"boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5]}
        rows = output.T if head == "v8" else output
        chances = rows[:, 4:]
        if chances.min() < -0.01 or chances.max() > 1.01:
            raise wb.InputError(
                f"read as `head: {head}`, {self.path} gives scores outside 0 to 1. Set `head`, or "
                "export a plain detector, with its sigmoid and without masks or keypoints."
            )
        rows = rows[(chances.max(axis=1) if head == "v8" else rows[:, 4]) > self.confidence]
        scores = rows[:, 4:] if head == "v8" else rows[:, 4:5] * rows[:, 5:]
        return self.detect(from_centres(rows[:, :4]), scores)


def _names(stored: Any) -> tuple[str, ...]:
    if isinstance(stored, dict):
        by_number = {str(number): name for number, name in stored.items()}
        stored = [by_number.get(str(number), "") for number in range(len(stored))]
    return tuple(map(str, stored)) if isinstance(stored, list | tuple) else ()


def _literal(text: str | None) -> Any:
    """A metadata value, which Ultralytics stores as a Python literal."""
    try:
        return ast.literal_eval(text or "None")
    except (ValueError, SyntaxError):
        return None
