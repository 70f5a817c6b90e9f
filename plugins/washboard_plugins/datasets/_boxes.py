"""What the box formats share: finding images, reading numbers, and EXIF rotation."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import PIL.ExifTags
import PIL.Image
from pydantic import Field

import washboard as wb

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
    with wb.open_image(image) as picture:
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


def rows_of(file: Path) -> Iterator[tuple[str, list[str]]]:
    """The place and the words of each line that has any."""
    for number, line in enumerate(wb.read_text(file).split("\n"), 1):
        if words := line.split():
            yield f"{file}, line {number}", words


def label_files(folder: Path, suffix: str) -> dict[str, Path]:
    """The files in and below a folder, without hidden ones, by their path without the suffix."""
    paths = (path.relative_to(folder) for path in sorted(folder.glob("**/*")))
    return {
        path.with_suffix("").as_posix(): folder / path
        for path in paths
        if path.suffix.lower() == suffix and not any(part[0] == "." for part in path.parts)
    }


def chosen(files: dict[str, Path], split: Path | None) -> dict[str, Path]:
    """The label files that a split names, one on each line."""
    if split is None:
        return files
    names = {}
    for place, words in rows_of(split):
        listed = " ".join(words)
        if (name := next((n for n in (listed, words[0]) if n in files), None)) is None:
            raise wb.InputError(f"{place}: '{listed}' has no label file. Add it, or drop the line.")
        names[name] = files[name]
    return names


class ImageFolder:
    """Finds the image that shares a label file's name."""

    def __init__(self, folder: Path):
        self.folder = folder
        self.by_stem: dict[str, list[Path]] = defaultdict(list)
        for path in wb.list_images(folder):
            self.by_stem[path.relative_to(folder).with_suffix("").as_posix()].append(path)

    def find(self, stem: str, named: str = "") -> Path:
        """`named` is the file name that the labels give, which tools often leave stale."""
        name = Path(named.replace("\\", "/"))
        found = self.by_stem.get(stem) or self.by_stem.get(name.stem, [])
        found = [path for path in found if path.name == name.name] or found
        if not found:
            raise wb.InputError(f"{self.folder} has no image '{stem}'. Add it, or set `images`.")
        if len(found) > 1:
            raise wb.InputError(f"it could be for {wb.abridge(found)}. Remove or rename one.")
        return found[0]

    def sample(self, image: Path, label: dict[str, Any], place: Path) -> wb.Sample:
        return wb.Sample(image.relative_to(self.folder).as_posix(), image, label, place=str(place))
