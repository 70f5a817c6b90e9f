"""Pascal VOC XML."""

import re
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._listing import HELD_OUT, held_out, in_clips, refuse_mixed_splits
from washboard_plugins.tasks.detection.formats._boxes import (
    Box,
    box_label,
    declared_size,
    image_of,
    is_ignored,
    label_files,
    numbers,
    read_xml,
    rotated,
)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


class Voc(wb.Dataset):
    """Boxes as Pascal VOC XML. Objects marked `difficult` are ignore regions."""

    name = "voc"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(
        description="The folder that holds Annotations and JPEGImages, or the XML files."
    )
    images: wb.ExistingPath | None = Field(None, description="The images, if they are elsewhere.")
    split: str | None = Field(None, description="A list in ImageSets/Main, such as `val`.")
    origin: int = Field(
        1, ge=0, le=1, description="The first pixel's number: 1 in VOC, 0 in some tools' exports."
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        path = held_out(path)
        files = (file for at in ("[aA]nnotations/**", ".") for file in path.glob(f"{at}/[!.]*.xml"))
        file = next(files, None)
        text = tools.read_text(file) if file else ""
        if not re.search(r"<annotation[\s>]", text):
            return None
        keys: dict[str, Any] = {"path": path}
        listed = [split for split in HELD_OUT if (path / f"ImageSets/Main/{split}.txt").is_file()]
        if listed:
            keys["split"] = listed[0]
        if (path / "labelmap.txt").is_file() or "Label Studio" in text:
            keys["origin"] = 0  # as CVAT and Label Studio count
        return keys

    def read(self) -> wb.Data:
        annotations = first_folder(self.path / "Annotations", self.path / "annotations", self.path)
        beside = (annotations.parent / name for name in ("JPEGImages", "images"))
        holds_images = bool(tools.list_images(annotations))
        usual = annotations if holds_images else first_folder(*beside, annotations)
        images = Finder(self.images or usual)
        split = annotations.parent / f"ImageSets/Main/{self.split}.txt" if self.split else None
        samples = []
        for stem, file in label_files(annotations, ".xml", split).items():
            with tools.located(file):
                samples.append(self._sample(stem, file, images))
        refuse_mixed_splits(self.path, samples)
        names = sorted({name for sample in samples for name in sample.label["labels"]})
        return wb.Data(samples if split else in_clips(samples, self), {"classes": names})

    def _sample(self, stem: str, file: Path, images: Finder) -> wb.Sample:
        root, boxes = read_xml(file, "annotation"), []
        for number, element in enumerate(root.findall("object"), 1):  # not their <part>s
            with tools.located(f"object {number}"):
                boxes.append(self._box(element))
        size = declared_size(_text(root, "size/height"), _text(root, "size/width"))
        outlined = root.find("object/polygon") is not None
        label = box_label(list(dict.fromkeys(boxes)), shapes=outlined, size=size)
        image = image_of(stem, images, _text(root, "filename"))
        return wb.Sample(images.id(image), image, label, place=str(file))

    def _box(self, element: ElementTree.Element) -> Box:
        tags = ["name", *(f"bndbox/{corner}" for corner in _CORNERS)]
        texts = [_text(element, tag) for tag in tags]
        if "" in texts:
            raise wb.InputError(f"it has no <{tags[texts.index('')]}>. Add it.")
        attributes = {child.tag: child.text or "" for child in element}
        for attribute in element.iterfind("attributes/attribute"):  # where CVAT keeps its own
            attributes[_text(attribute, "name")] = _text(attribute, "value")
        x1, y1, x2, y2, degrees = numbers([*texts[1:], attributes.get("rotation") or 0])
        # Both corners name pixels inside the box: 1 to 1 is the first pixel, which spans 0 to 1.
        corners = (x1 - self.origin, y1 - self.origin, x2, y2)
        return Box(texts[0], rotated(corners, degrees), is_ignored(attributes.items()))


def _text(element: ElementTree.Element, tag: str) -> str:
    return element.findtext(tag, "").strip()
