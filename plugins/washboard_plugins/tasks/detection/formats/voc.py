"""Pascal VOC XML."""

from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.tasks.detection.formats._boxes import (
    Orientation,
    box_label,
    declared_size,
    image_of,
    label_files,
    numbers,
    upright,
)

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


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
    orientation: Orientation = "auto"

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        return {"path": path} if any(path.glob("Annotations/*.xml")) else None

    def read(self) -> wb.Data:
        annotations = first_folder(self.path / "Annotations", self.path / "annotations", self.path)
        beside = (annotations.parent / name for name in ("JPEGImages", "images"))
        usual = (
            annotations if tools.list_images(annotations) else first_folder(*beside, annotations)
        )
        images = Finder(self.images or usual)
        split = annotations.parent / f"ImageSets/Main/{self.split}.txt" if self.split else None
        samples = []
        for stem, file in label_files(annotations, ".xml", split).items():
            with tools.located(file):
                samples.append(self._sample(stem, file, images))
        names = sorted({name for sample in samples for name in sample.label["labels"]})
        return wb.Data(samples, {"classes": names})

    def _sample(self, stem: str, file: Path, images: Finder) -> wb.Sample:
        try:
            root = ElementTree.fromstring(file.read_bytes().lstrip())
        except (ElementTree.ParseError, ValueError, LookupError) as error:
            raise wb.InputError(
                f"cannot read this XML ({error}). Check that it is whole, and saved as UTF-8."
            ) from error
        if root.tag != "annotation":
            raise wb.InputError(f"a VOC file starts with <annotation>, not <{root.tag}>.")
        rows = []
        for number, element in enumerate(root.findall("object"), 1):  # not their <part>s
            with tools.located(f"object {number}"):
                rows.append(self._row(element))
        size = declared_size(_text(root, "size/height"), _text(root, "size/width"))
        image = image_of(stem, images, _text(root, "filename"))
        label = upright(box_label(rows, size=size), image, self.orientation)
        return wb.Sample(images.id(image), image, label, place=str(file))

    def _row(self, element: ElementTree.Element) -> tuple[str, Any, bool]:
        tags = ["name", *(f"bndbox/{corner}" for corner in _CORNERS)]
        name, *corners = texts = [_text(element, tag) for tag in tags]
        if "" in texts:
            raise wb.InputError(f"it has no <{tags[texts.index('')]}>. Add it.")
        if (difficult := _FLAGS.get(_text(element, "difficult").lower())) is None:
            raise wb.InputError("<difficult> must be 0 or 1.")
        x1, y1, x2, y2 = numbers(corners)
        # Both corners name pixels inside the box: 1 to 1 is the first pixel, which spans 0 to 1.
        return name, (x1 - self.origin, y1 - self.origin, x2, y2), difficult


def _text(element: ElementTree.Element, tag: str) -> str:
    return element.findtext(tag, "").strip()
