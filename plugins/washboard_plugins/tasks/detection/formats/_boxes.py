"""What the box formats share: label files, numbers, and the boxes themselves."""

import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple
from xml.etree import ElementTree

import numpy as np

import washboard as wb
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._text import lines_of
from washboard_plugins.tasks.detection.dialects import IGNORE_FLAGS

_FLAGS = {"1": True, "1.0": True, "true": True, "yes": True} | dict.fromkeys(
    ("", "0", "0.0", "false", "no", "none", "unspecified"), False
)
_DECIMAL_COMMA = re.compile(r"(?!-?[1-9]\d{0,2},\d{3}$)-?\d+,\d+([eE][-+]?\d+)?")  # but not 1,250

Corners = tuple[float, ...]


class Box(NamedTuple):
    name: str | int | None
    corners: Corners
    ignored: bool = False


def box_label(boxes: Sequence[Box], *, shapes: bool = False, **more: Any) -> dict[str, Any]:
    """The detection task's label. `shapes` says that the file also has outlines or keypoints."""
    return {
        "labels": [box.name for box in boxes],
        "boxes": [list(box.corners) for box in boxes],
        "box_format": "xyxy",
        "iscrowd": [box.ignored for box in boxes],
        **({"masks": None} if shapes else {}),
        **more,
    }


def is_ignored(attributes: Iterable[tuple[str, Any]]) -> bool:
    """Whether any of an object's attributes makes it an ignore region."""
    ignored = False
    for name, value in attributes:
        if name.lower() in IGNORE_FLAGS:
            word = str(value).strip().lower()
            if word not in _FLAGS:
                raise wb.InputError(f"`{name}` must be 0 or 1, not {value}.")
            ignored |= _FLAGS[word]
    return ignored


def hull(points: Sequence[float]) -> Corners:
    """The box around a polygon, which is given as x, y, x, y and so on."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def rotated(corners: Corners, degrees: float, pivot: Sequence[float] | None = None) -> Corners:
    """The box around one that is turned clockwise about a pivot, by default its centre."""
    if not degrees % 360:
        return corners
    x1, y1, x2, y2 = corners
    # As complex numbers, points are turned by a multiplication.
    points = np.array([x1 + y1 * 1j, x2 + y1 * 1j, x2 + y2 * 1j, x1 + y2 * 1j])
    centre = points.mean() if pivot is None else complex(pivot[0], pivot[1])
    points = centre + (points - centre) * np.exp(1j * np.radians(degrees))
    return hull(points.view(float).tolist())


def declared_size(height: Any, width: Any) -> wb.Size | None:
    """An image's size as its labels give it. Some tools write 0 or nothing."""
    rows, columns = numbers([height or 0, width or 0])
    return (round(rows), round(columns)) if rows and columns else None


def numbers(words: Iterable[Any]) -> list[float]:
    return [_number(word) for word in words]


def _number(word: Any) -> float:
    has_comma = isinstance(word, str) and _DECIMAL_COMMA.fullmatch(word)
    try:
        number = float(word.replace(",", ".") if has_comma else word)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        raise wb.InputError(f"{word!r} is not a number. Write it as in 12.5.")
    return number


def read_xml(file: Path, root_tag: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(file.read_bytes().lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise wb.InputError(
            f"cannot read this XML ({error}). Check that it is whole, and saved as UTF-8."
        ) from error
    if root.tag != root_tag:
        raise wb.InputError(
            f"a file of this format starts with <{root_tag}>, not <{root.tag}>. Check the "
            "dataset's `type`."
        )
    return root


def label_files(folder: Path, suffix: str, split: Path | None) -> dict[str, Path]:
    """Return a folder's label files by their stems: all, or those that the file `split` lists."""
    files = Finder(folder, suffixes=(suffix,)).by_stem()
    if split is None:
        return files
    chosen = {}
    for place, line in lines_of(split):
        stem = line if line in files else line.split()[0]  # VOC's lists may have a second column
        if stem not in files:
            raise wb.InputError(f"{place}: '{line}' has no label file. Add it, or drop the line.")
        chosen[stem] = files[stem]
    if not chosen:
        raise wb.InputError(f"{split} lists no images. Check the path.")
    return chosen


def image_of(stem: str, images: Finder, named: str = "") -> Path:
    """A label file's image. `named` is the path that the labels give, which is often stale."""
    return (
        images.find(stem, prefer=named)
        or images.find(PureWindowsPath(named).stem, prefer=named)
        or images.image(stem)  # which says what is missing
    )
