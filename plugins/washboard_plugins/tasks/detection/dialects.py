"""Brings labels as torchvision, Hugging Face and COCO spell them into the form of `labels.py`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import washboard as wb
from washboard_plugins.tasks.detection.boxes import from_centres

IGNORE_FLAGS = ("iscrowd", "is_crowd", "ignore", "difficult", "uncertain", "is_group_of")
"""The names under which datasets mark a box that is neither right nor wrong to find."""
BOX_KEYS = ("boxes", "bbox", "bboxes")
_CLASSES = ("labels", "label", "category", "categories", "category_id")
_SHAPES = ("masks", "keypoints")
LABEL_KEYS = (*BOX_KEYS, *_CLASSES, *IGNORE_FLAGS, *_SHAPES, "area")


def standard(raw: Any, box_format: str | None) -> dict[str, Any]:
    """`box_format` is the dataset's word for what the numbers of a `bbox` are."""
    try:
        label = _by_key(raw)
        boxes_key = next(name for name in BOX_KEYS if name in label)
        names = next(label[name] for name in _CLASSES if name in label)
        names = names.tolist() if hasattr(names, "tolist") else list(names)
        boxes = np.array(list(np.asarray(label[boxes_key])), np.float64)
        flags = [_flags(label[name]) for name in IGNORE_FLAGS if label.get(name) is not None]
        areas = None if label.get("area") is None else np.asarray(label["area"], np.float64)
    except (TypeError, ValueError, StopIteration) as error:
        raise wb.InputError(
            "a detection label is a dict of `boxes` (K, 4) and `labels` (K,), "
            f"but this is {str(raw)[:60]}."
        ) from error
    boxes = boxes if boxes.size else boxes.reshape(0, 4)
    shapes = {part.shape for part in (*flags, areas) if part is not None}
    if boxes.shape != (len(names), 4) or shapes - {(len(names),)}:
        raise wb.InputError(
            f"there are {len(names)} labels for boxes of shape {boxes.shape}. "
            "Give each box x1, y1, x2, y2 and one label."
        )
    # torchvision's BoundingBoxes know their own format, and its `boxes` are otherwise corners.
    own_format = getattr(getattr(label[boxes_key], "format", None), "name", "").lower()
    box_format = own_format or label.get("box_format") or box_format
    box_format = box_format or ("xyxy" if boxes_key == "boxes" else None)
    size = label.get("size")
    return {name: None for name in _SHAPES if name in label} | {
        "relative": bool(label.get("relative")),
        "boxes": _corners(boxes, box_format) if len(boxes) else boxes,
        "box_format": "xyxy",
        "labels": names,
        "iscrowd": np.any([np.zeros(len(names), bool), *flags], axis=0),
        "area": areas,
        "size": None if size is None else (int(size[0]), int(size[1])),
    }


def _by_key(raw: Any) -> Mapping[str, Any]:
    """A list with a dict for each object, as COCO has, becomes a dict of lists."""
    if isinstance(raw, Mapping):
        return raw
    entries = [dict(entry) for entry in raw]
    if not entries:
        return {"boxes": [], "labels": []}
    names = {name for entry in entries for name in entry} - {"size"}
    return {name: [entry.get(name) for entry in entries] for name in names}


def _flags(values: Any) -> wb.Array:
    return np.nan_to_num(np.asarray(values, np.float64)) != 0


def _corners(boxes: wb.Array, box_format: str | None) -> wb.Array:
    if box_format == "xyxy":
        return boxes
    if box_format == "xywh":
        return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
    if box_format == "cxcywh":
        return from_centres(boxes)
    raise wb.InputError(
        "a `bbox` may hold two corners, or a corner and a size. Give the dataset "
        "`box_format: xywh` for COCO's corner and size, `xyxy` or `cxcywh`."
    )
