"""Small datasets of boxes on disk, for the tests of each format."""

import json

import numpy as np
import PIL.Image

from datasets_kit import read
from washboard_plugins.tasks.detection.formats.coco import Coco
from washboard_plugins.tasks.detection.formats.voc import Voc

BOX = [10, 5, 30, 25]  # in an image of 80x40


def write(path, text):
    """As Notepad saves it: with a byte-order mark and Windows line ends."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")
    return path


def picture(path, orientation=1):
    """A white box on black, with the stray files that copying leaves beside it."""
    pixels, exif = np.zeros((40, 80, 3), np.uint8), PIL.Image.Exif()
    pixels[5:25, 10:30], exif[274] = 255, orientation
    for stray in (f"._{path.name}", "Thumbs.db"):
        write(path.with_name(stray), "stray")
    PIL.Image.fromarray(pixels).save(path, exif=exif)
    return path


def objects_in(dataset, **keys):
    plan = read(dataset, "detection", **keys)
    return {name: plan.scene(position).label for position, name in enumerate(plan.ids)}


def boxes_of(dataset, **keys):
    objects = objects_in(dataset, **keys)
    return {name: label.boxes.round(6).tolist() for name, label in objects.items()}


def coco(folder, image=(), annotation=(), categories=(), **options):
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": 80, "height": 40} | dict(image)],
        "annotations": [
            {"image_id": 1, "category_id": 7, "bbox": [10, 5, 20, 20]} | dict(annotation)
        ],
        "categories": [{"id": 7, "name": "cat"}, *categories],
    }
    return Coco(path=write(folder / "labels.json", json.dumps(document, indent=1)), **options)


def voc(folder, corners=(11, 6, 30, 25), inside="", **options):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=False)
    box = "".join(f"<{tag}>{corner}</{tag}>" for tag, corner in tags)
    picture(folder / "JPEGImages/a.jpg")
    write(folder / "Annotations/._a.xml", "stray")
    write(
        folder / "Annotations/a.xml",
        "<annotation><filename>stale.jpg</filename><size><width>0</width><height>0</height></size>"
        f"<object>{inside}<name>\n  café </name><bndbox>{box}</bndbox></object></annotation>",
    )
    return Voc(path=folder, **options)
