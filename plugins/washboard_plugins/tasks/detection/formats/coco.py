"""COCO JSON."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._listing import HELD_OUT, held_out
from washboard_plugins.datasets._text import json_start, read_json
from washboard_plugins.tasks.detection.formats._boxes import (
    Box,
    box_label,
    declared_size,
    is_ignored,
    numbers,
    rotated,
)

_TOP_KEYS = re.compile(r'"(images|annotations|categories|licenses)"\s*:\s*\[')
_CORNERS_MODE, _SIZE_MODE = 0, 1  # Detectron2's `bbox_mode`


class Coco(wb.Dataset):
    """Boxes in a COCO JSON file. Crowds are ignore regions."""

    name = "coco"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(description="The JSON file.")
    images: wb.ExistingPath | None = Field(
        None, description="The folder of images; by default the JSON file's own."
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        file = _labels_in(path) if path.is_dir() else path
        if file is None or not _is_coco(file):
            return None
        root, split = file.parent.parent, file.stem.rpartition("_")[2]
        usual = [file.parent / "images", file.parent]
        if file.parent.name.lower() == "annotations":
            usual.insert(0, root / "images")
        return {"path": file, "images": first_folder(root / split, root / "images" / split, *usual)}

    def read(self) -> wb.Data:
        document = self._document()
        categories, images = self._by_id(document, "categories"), self._by_id(document, "images")
        names = {}
        for key, category in categories.items():
            with self._entry(f"category {key}"):
                if category["name"] is None:
                    raise wb.InputError("its `name` is null. Give it one.")
                names[key] = str(category["name"])
        found: dict[str, list[tuple[Box, Any]]] = {key: [] for key in images}
        # A name may be listed twice, as in Roboflow's exports, so long as only one has boxes.
        in_use: dict[str, str] = {}
        for number, annotation in enumerate(document["annotations"], 1):
            with self._entry(f"annotation number {number}"):
                image = _known(annotation["image_id"], images, "images")
                category = _known(annotation["category_id"], names, "categories")
                name = names[category]
                if in_use.setdefault(name, category) != category:
                    raise wb.InputError(f"two categories are named '{name}'. Rename one.")
                flags = [*categories[category].items(), *images[image].items()]
                found[image].append((_box(name, annotation, flags), annotation))
        finder = Finder(self.images or self.path.parent)
        samples = [self._sample(key, images[key], found[key], finder) for key in images]
        return wb.Data(samples, {"classes": tuple(dict.fromkeys(names.values()))})

    def _document(self) -> dict[str, list[Any]]:
        document = read_json(self.path)
        for key in ("images", "annotations", "categories"):
            if not isinstance(document, dict) or not isinstance(document.get(key), list):
                raise wb.InputError(
                    f"{self.path} has no list of `{key}`. Give a COCO file of labels, such as "
                    "instances_val2017.json."
                )
        return document

    def _by_id(self, document: dict[str, list[Any]], key: str) -> dict[str, Any]:
        """Return a list's entries by id, in the order in which pycocotools breaks ties."""
        with self._entry(f"`{key}`"):
            ids = [_id(entry["id"]) for entry in document[key]]
        repeated = [name for name, count in Counter(ids).items() if count > 1]
        if repeated:
            raise wb.InputError(f"{self.path}: two `{key}` have the id {repeated[0]}. Change one.")
        entries = dict(zip(ids, document[key], strict=True))
        return {name: entries[name] for name in sorted(ids, key=_id_order)}

    def _sample(
        self, key: str, entry: dict[str, Any], found: list[tuple[Box, Any]], finder: Finder
    ) -> wb.Sample:
        with self._entry(f"image {key}"):
            if "neg_category_ids" in entry or entry.get("not_exhaustive_category_ids"):
                raise wb.InputError(
                    "as in LVIS, it says that only some classes were labelled here, which these "
                    "scores cannot allow for. Remove `neg_category_ids` and "
                    "`not_exhaustive_category_ids` to score every class on every image."
                )
            name = entry["file_name"]
            image = finder.image(name, rooted_elsewhere=True)
            found = _without_repeats(found)
            annotations = [annotation for _, annotation in found]
            label = box_label(
                [box for box, _ in found],
                shapes=any(map(_has_shape, annotations)),
                area=[annotation.get("area") or None for annotation in annotations],
                size=declared_size(entry.get("height"), entry.get("width")),
            )
        return wb.Sample(finder.id(image, name), image, label, place=f"{self.path}, image {key}")

    @contextmanager
    def _entry(self, entry: str) -> Iterator[None]:
        with tools.located(f"{self.path}, {entry}"):
            try:
                yield
            except KeyError as error:
                raise wb.InputError(f"an entry lacks {error}. Add it.") from error
            except (TypeError, ValueError, AttributeError) as error:
                raise wb.InputError(
                    f"this is not COCO's form ({error}). A `bbox` is [x, y, width, height]."
                ) from error


def _is_coco(file: Path) -> bool:
    start = json_start(file)
    return start.startswith("{") and bool(_TOP_KEYS.search(start))


def _labels_in(folder: Path) -> Path | None:
    """The file to test on in a download of COCO, or an export of Roboflow, CVAT or Label Studio."""
    if (folder / "labels").is_dir():  # YOLO's text is the dataset's own form
        return None
    folder = held_out(folder)
    files = [*folder.glob("annotations/instances_*.json")] or [*folder.glob("annotations/*.json")]
    files = sorted(filter(_is_coco, files or folder.glob("*.json")), key=str)
    for split in HELD_OUT:
        named = [file for file in files if file.stem.rpartition("_")[2].lower().startswith(split)]
        if named:
            return named[0]
    return files[0] if len(files) == 1 else None


def _box(name: str, annotation: dict[str, Any], flags: list[tuple[str, Any]]) -> Box:
    """`flags` are the keys of its category and its image, which may also mark it as ignored."""
    x, y, width, height = numbers(annotation["bbox"])
    mode = annotation.get("bbox_mode", _SIZE_MODE)
    if mode not in (_CORNERS_MODE, _SIZE_MODE):
        raise wb.InputError(f"its `bbox_mode` is {mode}. Write it as [x, y, width, height].")
    corners = (x, y, width, height) if mode == _CORNERS_MODE else (x, y, x + width, y + height)
    attributes = annotation.get("attributes")  # where CVAT keeps its own keys
    attributes = attributes if isinstance(attributes, dict) else {}
    [degrees] = numbers([attributes.get("rotation") or 0])
    ignored = is_ignored([*annotation.items(), *attributes.items(), *flags])
    return Box(name, rotated(corners, degrees), ignored)


def _id(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are one."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _id_order(name: str) -> tuple[int, str]:
    """Sort text first, and then numbers by their value."""
    return len(name) if name.isdecimal() else 0, name


def _without_repeats(found: list[tuple[Box, Any]]) -> list[tuple[Box, Any]]:
    """One annotation that is listed twice, under one id, is one object."""
    distinct = {}
    for position, (box, annotation) in enumerate(found):
        identity = str(annotation["id"]) if "id" in annotation else position
        distinct[identity, box] = box, annotation
    return list(distinct.values())


def _has_shape(annotation: dict[str, Any]) -> bool:
    return bool(annotation.get("segmentation") or annotation.get("keypoints"))


def _known(value: Any, entries: dict[str, Any], kind: str) -> str:
    key = _id(value)
    if key not in entries:
        raise wb.InputError(f"none of the `{kind}` has the id {key}. Add it, or drop this entry.")
    return key
