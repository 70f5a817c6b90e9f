"""What the box formats share: label files, numbers, and EXIF rotation."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Literal

import numpy as np
import PIL.ExifTags
import PIL.Image
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._text import lines_of

Orientation = Annotated[
    Literal["auto", "upright", "stored"],
    Field(
        description="For images with an EXIF rotation: whether the boxes were drawn on the upright "
        "picture or on the stored pixels. `auto` tells by the size in the labels."
    ),
]
_TURNS = {  # EXIF orientation: swap x and y, then mirror x, mirror y
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


def box_label(rows: Sequence[tuple[Any, Sequence[float], bool]], **more: Any) -> dict[str, Any]:
    """The detection task's label, from each box's class, corners and ignore flag."""
    return {
        "labels": [row[0] for row in rows],
        "boxes": [list(row[1]) for row in rows],
        "iscrowd": [row[2] for row in rows],
        **more,
    }


def upright(label: dict[str, Any], image: Path, orientation: str) -> dict[str, Any]:
    """The label for the upright picture, which is what a run decodes."""
    with tools.open_image(image) as picture:
        # The base class reads the header alone; PNG's own method would decode the pixels.
        turn = _TURNS.get(PIL.Image.Image.getexif(picture).get(PIL.ExifTags.Base.Orientation, 1))
        stored = (picture.height, picture.width)
        if turn and turn[0] and picture.format == "TIFF":  # Pillow gives its size upright
            stored = stored[::-1]
    if not turn or orientation == "upright":
        return label
    swap, *mirrors = turn
    size = stored[::-1] if swap else stored
    if orientation == "auto" and label["boxes"] and (size == stored or not label["size"]):
        raise wb.InputError(
            f"{image} has an EXIF rotation, and its size does not tell whether the boxes were "
            "drawn before or after it. Give the dataset `orientation: upright` if they were drawn "
            "on the picture that a viewer shows, or `orientation: stored`."
        )
    if orientation == "auto" and label["size"] != stored:
        return label
    corners = np.reshape(label["boxes"], (-1, 2, 2))[..., :: -1 if swap else 1]
    corners = np.where(mirrors, size[::-1] - corners[:, ::-1], corners)
    declared = size if label["size"] == stored else label["size"]
    return label | {"boxes": corners.reshape(-1, 4).tolist(), "size": declared}


def declared_size(height: Any, width: Any) -> wb.Size | None:
    """An image's size as its labels give it. Some tools write 0 or nothing."""
    rows, columns = numbers([height or 0, width or 0])
    return (round(rows), round(columns)) if rows and columns else None


def numbers(words: Iterable[Any]) -> list[float]:
    found = []
    for word in words:
        try:
            found.append(float(word))
        except (TypeError, ValueError):
            found.append(np.nan)
        if not np.isfinite(found[-1]):
            raise wb.InputError(f"{word!r} is not a number. Write it as in 12.5.")
    return found


def label_files(folder: Path, suffix: str, split: Path | None) -> dict[str, Path]:
    """All of a folder's by their stems, or those that a split names, one on each line."""
    files = Finder(folder, suffixes=(suffix,)).by_stem()
    if split is None:
        return files
    chosen = {}
    for place, line in lines_of(split):
        # VOC's lists for one class have a second column.
        if (stem := next((one for one in (line, line.split()[0]) if one in files), None)) is None:
            raise wb.InputError(f"{place}: '{line}' has no label file. Add it, or drop the line.")
        chosen[stem] = files[stem]
    if not chosen:
        raise wb.InputError(f"{split} lists no images. Check the path.")
    return chosen


def image_of(stem: str, images: Finder, named: str = "") -> Path:
    """A label file's image. `named` is the path that the labels give, which is often stale."""
    spellings = (stem, PureWindowsPath(named).stem)
    found = next(filter(None, (images.find(one, prefer=named) for one in spellings)), None)
    return found or images.image(stem)  # which says what is missing
