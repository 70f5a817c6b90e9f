"""KITTI's object labels."""

from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._listing import in_clips
from washboard_plugins.datasets._text import lines_of
from washboard_plugins.tasks.detection.formats._boxes import (
    Box,
    box_label,
    image_of,
    label_files,
    numbers,
)

_CLASSES = ("Car", "Van", "Truck", "Pedestrian", "Person_sitting", "Cyclist", "Tram", "Misc")
_FIELDS = (8, 15, 16)  # without the 3-D box, whole, or with a score


class Kitti(wb.Dataset):
    """2-D boxes as KITTI text. `DontCare` is an ignore region for every class."""

    name = "kitti"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(
        description="The folder that holds label_2 and image_2, its parent, or the .txt files."
    )
    images: wb.ExistingPath | None = Field(None, description="The images, if they are elsewhere.")
    split: wb.ExistingPath | None = Field(None, description="A file that lists the frames to use.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        return {"path": path} if any(path.glob("label_2")) or any(path.glob("*/label_2")) else None

    def read(self) -> wb.Data:
        places = (self.path / name for name in ("label_2", "training/label_2", "labels"))
        labels = first_folder(*places, self.path)
        beside = labels.with_name("images" if labels.name == "labels" else "image_2")
        images, samples = Finder(self.images or first_folder(beside, labels)), []
        for stem, file in label_files(labels, ".txt", self.split).items():
            with tools.located(file):
                image = image_of(stem, images)
            samples.append(wb.Sample(images.id(image), image, _label(file), place=str(file)))
        names = {name for sample in samples for name in sample.label["labels"] if name}
        classes = _CLASSES if names <= set(_CLASSES) else sorted(names)
        return wb.Data(samples if self.split else in_clips(samples, self), {"classes": classes})


def _label(file: Path) -> dict[str, Any]:
    boxes = []
    for place, line in lines_of(file):
        with tools.located(place):
            words = line.split()
            if len(words) not in _FIELDS:
                raise wb.InputError(
                    f"there are {len(words)} fields. A KITTI row has 15, of which the first is "
                    "the class, with no space in it, and the fifth to eighth are the box."
                )
            region = words[0].lower() == "dontcare"
            corners = tuple(numbers(words[1:8])[3:])
            boxes.append(Box(None if region else words[0], corners, region))
    return box_label(list(dict.fromkeys(boxes)))
