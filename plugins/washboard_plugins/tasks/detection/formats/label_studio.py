"""Label Studio's own JSON."""

import re
from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder, first_folder
from washboard_plugins.datasets._text import json_start, read_json
from washboard_plugins.tasks.detection.formats._boxes import (
    Box,
    box_label,
    declared_size,
    hull,
    numbers,
    rotated,
)

_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]*$)")
_NAME_KEYS = ("rectanglelabels", "polygonlabels", "labels")
_PLACE_KEYS = ("x", "points", "rle", "imageDataURL")


class LabelStudio(wb.Dataset):
    """Label Studio's JSON export: rectangles and polygons as boxes, or else one choice of class."""

    name = "label_studio"
    tasks = ("detection", "classification")

    path: wb.ExistingPath = Field(description="The JSON file.")
    images: wb.ExistingPath | None = Field(None, description="By default, `images` beside it.")
    annotator: int | None = Field(None, description="Whose labels to take, if a task has several.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        files = [file for file in (path, *path.glob("*.json")) if json_start(file).startswith("[")]
        exports = [file for file in files if '"annotations"' in json_start(file)]
        return {"path": exports[0]} if len(exports) == 1 else None

    def read(self) -> wb.Data:
        finder = Finder(self.images or first_folder(self.path.parent / "images", self.path.parent))
        form = f"{self.path}: this is not Label Studio's form", "Export the project as JSON."
        with tools.explained(*form, (KeyError, TypeError, AttributeError, ValueError)):
            # A task that nobody has labelled, or that was skipped, is not an image without objects.
            tasks = [task for task in read_json(self.path) if _finished(task)]
            annotations = [annotation for task in tasks for annotation in _finished(task)]
            kinds = {result["type"] for done in annotations for result in done["result"]}
            samples, names = [], set()
            for task in tasks:
                place = f"{self.path}, task {task.get('id')}"
                with tools.located(place):
                    results = self._annotation(task)["result"]
                    label = _choice(results) if kinds == {"choices"} else _boxes(results)
                    name = _image_name(task["data"], finder)
                samples.append(finder.sample(name, label, place))
                names |= {label} if isinstance(label, str) else set(label["labels"])
        # A class that no image has is unknown here, so a classifier's labels match it by name.
        return wb.Data(samples, {} if kinds == {"choices"} else {"classes": sorted(names)})

    def _annotation(self, task: Mapping[str, Any]) -> Mapping[str, Any]:
        finished = _finished(task)
        truths = [done for done in finished if done.get("ground_truth")]
        own = [done for done in finished if done.get("completed_by") == self.annotator]
        chosen = own if self.annotator is not None and own else truths or finished
        if len(chosen) > 1:
            people = tools.abridge(done.get("completed_by") for done in chosen)
            raise wb.InputError(
                f"it has {len(chosen)} annotations, by {people}. Set `annotator` to one of those, "
                "or mark one annotation as the ground truth."
            )
        return chosen[0]


def _finished(task: Mapping[str, Any]) -> list[Any]:
    return [done for done in task["annotations"] if not done.get("was_cancelled")]


def _image_name(data: Mapping[str, Any], finder: Finder) -> str:
    """The file that an address such as /data/upload/3/0a1b2c3d-cat.jpg stands for."""
    address = urlsplit(str(data.get("image") or next(iter(data.values()))))
    path = parse_qs(address.query).get("d", [unquote(address.path)])[0]
    name = f"/{path.lstrip('/')}"
    original = _UPLOAD_PREFIX.sub("", name)
    return original if finder.find(original) and not finder.find(name) else name


def _choice(results: list[Any]) -> str:
    choices = [choice for result in results for choice in result["value"]["choices"]]
    if len(choices) != 1:
        raise wb.InputError(f"it has {len(choices)} choices, and a class is one. Correct it.")
    return str(choices[0])


def _boxes(results: list[Any]) -> dict[str, Any]:
    regions = [result for result in results if result["type"] in _NAME_KEYS]
    # A note on a region, such as a choice, repeats that region's id and place.
    ids = {region.get("id") for region in regions} - {None}
    for result in results:
        is_placed = not result.get("value", {}).keys().isdisjoint(_PLACE_KEYS)
        if is_placed and result["type"] not in _NAME_KEYS and result.get("id") not in ids:
            raise wb.InputError(
                f"it has a region of the type '{result['type']}', but only labelled rectangles and "
                "polygons can be read. Label or remove it, or export the project as COCO."
            )
    boxes, size = [], None
    for region in regions:
        value = region["value"]
        size = declared_size(region.get("original_height"), region.get("original_width"))
        if region.get("image_rotation") or not size:
            raise wb.InputError(
                "its image was rotated for labelling, or has no size. Export the project as COCO."
            )
        boxes += [Box(name, _corners(value, size)) for name in value[region["type"]]]
    outlined = any("points" in region["value"] for region in regions)
    return box_label(list(dict.fromkeys(boxes)), shapes=outlined, size=size)


def _corners(value: Mapping[str, Any], size: wb.Size) -> tuple[float, ...]:
    """Label Studio counts in percent, and turns a rectangle about its top left corner."""

    def pixels(percentages: list[Any]) -> list[float]:
        sides = cycle(size[::-1])  # the numbers are x, y, x, y and so on
        return [share * next(sides) / 100 for share in numbers(percentages)]

    if "points" in value:
        return hull(pixels([number for point in value["points"] for number in point]))
    x, y, width, height = pixels([value[key] for key in ("x", "y", "width", "height")])
    [degrees] = numbers([value.get("rotation") or 0])
    return rotated((x, y, x + width, y + height), degrees, (x, y))
