"""YOLO text labels, as Darknet and Ultralytics lay them out."""

import os
import re
from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._listing import held_out, in_clips, refuse_mixed_splits
from washboard_plugins.datasets._text import lines_of
from washboard_plugins.tasks.detection.formats._boxes import Box, Corners, box_label, hull, numbers
from washboard_plugins.tasks.detection.formats._yolo_files import (
    label_files,
    labels_folder,
    subfolder,
)
from washboard_plugins.tasks.detection.formats._yolo_settings import (
    Settings,
    class_names,
    native_path,
)

# A value beyond these is surely in pixels, or a keypoint's visibility. The task checks the rest.
_LARGEST_IN_A_BOX, _LARGEST_IN_A_POLYGON = 4, 1.5


class Yolo(wb.Dataset):
    """Boxes as YOLO text, from a dataset YAML or a folder of images."""

    name = "yolo"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(
        description="The dataset's YAML, Darknet's .data file, or a folder of images."
    )
    split: str | None = Field(
        None, description="The YAML's key to read; by default `val`, or else the only one it has."
    )
    labels: wb.ExistingPath | None = Field(
        None,
        description="The folder of .txt files; by default the images' path with `labels` for "
        "`images`, or else their own folder.",
    )
    names: wb.ExistingPath | None = Field(
        None, description="The file that names the classes, if several near the labels disagree."
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        if path.is_file():
            return {"path": path} if path.suffix.lower() in Settings.SUFFIXES else None
        settings = Settings.inside(path)
        if settings:
            return {"path": settings.file}
        path = held_out(path)
        folder = held_out(subfolder(path, "images") or path)
        stems = {image.stem for image in tools.list_images(folder)}
        files = tools.list_images(labels_folder(folder), [".txt"])
        labelled = [file for file in files if file.stem in stems]
        # KITTI's rows start with a name, and its files may also be in `labels`.
        rows = (line for file in labelled for _, line in lines_of(file))
        return {"path": folder} if next(rows, " ")[0].isdecimal() else None

    def read(self) -> wb.Data:
        if self.path.is_dir():
            self._check_split_of_folder()
            settings, sources = Settings.around(self.path), [self.path]
        else:
            settings = Settings.read(self.path)
            sources = settings.sources(self.split)
        images = list(dict.fromkeys(image for source in sources for image in _images(source)))
        if not images:
            raise wb.InputError(f"{tools.abridge(sources)} holds no images. Check the path.")
        folders = [source for source in sources if source.is_dir()]
        root = Path(os.path.commonpath([*folders, *(image.parent for image in images)]))
        files = label_files(images, root, self.labels)
        keypoints = settings is not None and "kpt_shape" in settings.keys
        samples = [
            wb.Sample(
                image.relative_to(root).as_posix(),
                image,
                _label(file, keypoints),
                place=str(file or image),
            )
            for image, file in files.items()
        ]
        if self.path.is_dir():
            refuse_mixed_splits(self.path, samples)
        first_file = next(filter(None, files.values()))
        nearby = [first_file.parent, self.labels or labels_folder(root), root]
        names = class_names(self.names, settings, nearby, listed_first=self.path.is_dir())
        ordered = in_clips(samples, self) if folders == sources else samples
        return wb.Data(ordered, {"classes": names} if names else {})

    def _check_split_of_folder(self) -> None:
        """A folder is read whole, so a `split` that it does not stand for would be passed over."""
        if self.split and self.split.lower() not in "/".join(self.path.parts[-2:]).lower():
            raise wb.InputError(
                f"`split: {self.split}` names a key of a dataset's YAML, but {self.path} is a "
                "folder. Point `path` at the YAML, or at that split's folder and remove `split`."
            )


def _images(source: Path) -> list[Path]:
    if source.is_dir():
        return tools.list_images(source)
    images, finder = [], Finder(source.parent)
    for place, line in lines_of(source):
        image = Path(os.path.normpath(source.parent / native_path(line)))
        with tools.located(place):
            if not image.is_file():  # Darknet's lists start from the folder that it was run in
                image = finder.find(line, rooted_elsewhere=True) or image
            if not image.is_file():
                raise wb.InputError(
                    f"{image} does not exist. Write the path relative to this list."
                )
        images.append(image)
    return images


def _label(file: Path | None, keypoints: bool) -> dict[str, Any]:
    """An image without a file has no objects. A repeated row counts once, as in Ultralytics."""
    boxes, shapes = [], False
    for place, line in lines_of(file) if file else ():
        with tools.located(place):
            index, *values = numbers(_words(line))
            if index % 1:
                raise wb.InputError(f"the class is {index:g}. Start the row with a whole number.")
            boxes.append(Box(int(index), _corners(values[:4] if keypoints else values)))
            shapes |= len(values) > 4
    return box_label(list(dict.fromkeys(boxes)), shapes=shapes, relative=True)


def _words(line: str) -> list[str]:
    """Commas part the numbers if a space follows them, or if points mark the decimals."""
    return re.split(r"[,\s]+" if "." in line else r",?\s+", line)


def _corners(values: list[float]) -> Corners:
    if len(values) < 4 or len(values) % 2:
        raise wb.InputError(
            f"there are {len(values)} numbers after the class. Give the centre's x and y, the "
            "width and the height, or a polygon's x y pairs, with no score. For keypoints, the "
            "dataset's YAML needs `kpt_shape`."
        )
    is_polygon = len(values) > 4
    if max(values) > (_LARGEST_IN_A_POLYGON if is_polygon else _LARGEST_IN_A_BOX):
        raise wb.InputError("the values must be fractions of the image's size, from 0 to 1.")
    if is_polygon:
        return hull(values)
    x, y, width, height = values
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2
