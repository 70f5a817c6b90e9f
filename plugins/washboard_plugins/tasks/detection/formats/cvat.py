"""CVAT's own XML."""

from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._listing import HELD_OUT
from washboard_plugins.tasks.detection.formats._boxes import (
    Box,
    Corners,
    box_label,
    declared_size,
    hull,
    is_ignored,
    numbers,
    read_xml,
    rotated,
)

_FILE = "annotations.xml"


class Cvat(wb.Dataset):
    """An export as "CVAT for images". Polygons and masks count as the boxes around them."""

    name = "cvat"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(description="annotations.xml, or its folder.")
    images: wb.ExistingPath | None = Field(None, description="By default, `images` beside it.")
    split: str | None = Field(None, description="The subset to read, in a project with several.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        file = path / _FILE if path.is_dir() else path
        if file.suffix.lower() != ".xml" or not file.is_file():
            return None
        with tools.located(file):
            subsets = _by_subset(read_xml(file, "annotations"))
        held_out = [name for name in subsets if name.lower() in HELD_OUT]
        return {"path": file} | ({"split": held_out[0]} if held_out and len(subsets) > 1 else {})

    def read(self) -> wb.Data:
        file = self.path / _FILE if self.path.is_dir() else self.path
        with tools.located(file):
            root = read_xml(file, "annotations")
            subset, entries = self._chosen(root)
        folder = self.images or first_folder(file.parent / "images", file.parent)
        finder, samples = Finder(first_folder(folder / subset, folder)), []
        for entry in entries:
            name = entry.get("name", "")
            place = f"{file}, image {name}"
            with tools.located(place):
                label = _label(entry)
            samples.append(finder.sample(name, label, place))
        listed = [name.text or "" for name in root.iterfind("meta/*/labels/label/name")]
        used = [name for sample in samples for name in sample.label["labels"]]
        return wb.Data(samples, {"classes": tuple(dict.fromkeys(listed + used))})

    def _chosen(self, root: Element) -> tuple[str, list[Element]]:
        if root.find("track") is not None:
            raise wb.InputError('it holds tracks. Export the task as "CVAT for images".')
        subsets = _by_subset(root)
        if self.split is None and len(subsets) <= 1:
            return next(iter(subsets.items()), ("", []))
        if self.split not in subsets:
            raise wb.InputError(f"it has the subsets {tools.abridge(subsets)}. Set `split` to one.")
        return self.split, subsets[self.split]


def _by_subset(root: Element) -> dict[str, list[Element]]:
    subsets = defaultdict(list)
    for image in root.findall("image"):
        subsets[image.get("subset", "")].append(image)
    return subsets


def _label(image: Element) -> dict[str, Any]:
    shapes = [shape for shape in image if shape.tag != "tag"]  # a tag labels the whole image
    boxes = []
    for shape in shapes:
        attributes = [(note.get("name", ""), note.text) for note in shape.findall("attribute")]
        boxes.append(Box(shape.get("label", ""), _corners(shape), is_ignored(attributes)))
    size = declared_size(image.get("height"), image.get("width"))
    outlined = any(shape.tag != "box" for shape in shapes)
    return box_label(list(dict.fromkeys(boxes)), shapes=outlined, size=size)


def _corners(shape: Element) -> Corners:
    def values(*names: str) -> list[float]:
        return numbers(shape.get(name) for name in names)

    if shape.tag == "box":
        [degrees] = numbers([shape.get("rotation", 0)])
        return rotated(tuple(values("xtl", "ytl", "xbr", "ybr")), degrees)
    if shape.tag == "polygon":
        return hull(numbers(shape.get("points", "").replace(";", ",").split(",")))
    if shape.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return left, top, left + width, top + height
    raise wb.InputError(
        f"a <{shape.tag}> has no box. Remove it, or export the task as COCO, which leaves it out."
    )
