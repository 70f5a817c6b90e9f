"""How Ultralytics prepares images and names classes, for its checkpoints and its exports."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

import washboard as wb
from washboard import tools

PADDING_GREY = 114


def class_names(stored: Any) -> tuple[str, ...]:
    """Return the names in a list, or in a dict by number."""
    if isinstance(stored, dict):
        by_number = {str(number): name for number, name in stored.items()}
        stored = [by_number.get(str(number), "") for number in range(len(stored))]
    return tuple(map(str, stored)) if isinstance(stored, list | tuple) else ()


def size_keys(imgsz: Any) -> dict[str, Any]:
    """Return `height` and `width` from Ultralytics' size, which is one number or both."""
    height, width = np.broadcast_to(imgsz, 2).tolist()
    return {"height": height, "width": width}


def classifier_keys(imgsz: Any) -> dict[str, Any]:
    keys = size_keys(imgsz) | {"interpolation": "pillow_linear"}
    return keys | {"shorter_side": keys["height"]} if keys["height"] == keys["width"] else keys


def tight_letterbox(keys: dict[str, Any], stride: int) -> Callable[[wb.Image], Any]:
    """Return a processor that pads only to a multiple of the stride, and not to the whole size.

    Ultralytics does so for every model that takes images of any size.
    """
    steps = wb.Preprocessing(**keys)

    @lru_cache(maxsize=32)
    def view_of(frame: wb.Size) -> wb.View:
        view = steps.view(frame)
        rows, columns = np.subtract(view.size, view.resized) % stride
        size = (view.resized[0] + int(rows), view.resized[1] + int(columns))
        return replace(view, size=size, offset=(int(rows) // 2, int(columns) // 2))

    def process(frame: wb.Image) -> tuple[wb.Array, wb.View, dict[str, wb.Array]]:
        view = view_of(tools.size_of(frame))
        pixels = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if steps.color == "gray" else frame
        picture = np.atleast_3d(view.image(pixels, PADDING_GREY))
        return picture.transpose(2, 0, 1) / np.float32(255), view, {}

    return process
