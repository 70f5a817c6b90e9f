"""COCO JSON."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._text import read_json
from washboard_plugins.tasks.detection.formats._boxes import (
    Orientation,
    box_label,
    declared_size,
    numbers,
    upright,
)


class Coco(wb.Dataset):
    """Boxes in a COCO JSON file. Crowds are ignore regions."""

    name = "coco"
    tasks = ("detection",)

    path: wb.ExistingPath = Field(description="The JSON file.")
    images: wb.ExistingPath | None = Field(
        None, description="The folder of images; by default the JSON file's own."
    )
    orientation: Orientation = "auto"

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        if path.suffix.lower() != ".json" or path.name in {"manifest.json", "meta.json"}:
            return None
        root, split = path.parent.parent, path.stem.rpartition("_")[2]
        usual = (root / split, root / "images" / split, path.parent / "images", path.parent)
        return {"path": path, "images": first_folder(*usual)}

    def read(self) -> wb.Data:
        document = self._document()
        names = {}
        for key, category in self._by_id(document, "categories").items():
            with self._entry(f"category {key}"):
                if category["name"] is None:
                    raise wb.InputError("its `name` is null. Give it one.")
                names[key] = str(category["name"])
        images = self._by_id(document, "images")
        rows: dict[str, list[Any]] = {key: [] for key in images}
        # A name may be listed twice, as in Roboflow's exports, so long as only one has boxes.
        in_use: dict[str, str] = {}
        for number, annotation in enumerate(document["annotations"], 1):
            with self._entry(f"annotation number {number}"):
                image = _known(annotation["image_id"], images, "images")
                category = _known(annotation["category_id"], names, "categories")
                if in_use.setdefault(name := names[category], category) != category:
                    raise wb.InputError(f"two categories are named '{name}'. Rename one.")
                x, y, width, height = numbers(annotation["bbox"])
                crowd = any(numbers([annotation.get("iscrowd") or 0]))
                rows[image].append((name, (x, y, x + width, y + height), crowd))
        finder = Finder(self.images or self.path.parent)
        samples = [self._sample(key, images[key], rows[key], finder) for key in images]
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
        """In the order of their ids, in which pycocotools breaks ties between scores."""
        with self._entry(f"`{key}`"):
            ids = [_id(entry["id"]) for entry in document[key]]
        if repeated := [name for name, count in Counter(ids).items() if count > 1]:
            raise wb.InputError(f"{self.path}: two `{key}` have the id {repeated[0]}. Change one.")
        pairs = zip(ids, document[key], strict=True)
        return dict(sorted(pairs, key=lambda pair: (pair[0].isdecimal() * len(pair[0]), pair[0])))

    def _sample(
        self, key: str, entry: dict[str, Any], rows: list[Any], finder: Finder
    ) -> wb.Sample:
        with self._entry(f"image {key}"):
            image = finder.image(name := entry["file_name"], rooted_elsewhere=True)
            size = declared_size(entry.get("height"), entry.get("width"))
            label = upright(box_label(rows, size=size), image, self.orientation)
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


def _id(value: Any) -> str:
    """An id as text, so that 7, 7.0 and "7" are one."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _known(value: Any, entries: dict[str, Any], kind: str) -> str:
    if (key := _id(value)) not in entries:
        raise wb.InputError(f"none of the `{kind}` has the id {key}. Add it, or drop this entry.")
    return key
