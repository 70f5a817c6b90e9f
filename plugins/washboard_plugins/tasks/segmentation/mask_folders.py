"""Images and their masks, in two folders."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._listing import HELD_OUT, held_out, in_clips, refuse_mixed_splits
from washboard_plugins.datasets._text import lines_of
from washboard_plugins.tasks.segmentation.mask_sources import MaskSource, palettes_differ


def paired(images: dict[str, Path], masks: dict[str, Path], advice: str) -> list[wb.Sample]:
    for these, those, lack in ((images, masks, "mask"), (masks, images, "image")):
        alone = [path for stem, path in these.items() if stem not in those]
        if alone:
            raise wb.InputError(
                f"{alone[0].parent}: there is no {lack} for "
                f"{tools.abridge((path.name for path in alone), 3)}. {advice}"
            )
    own_palette = palettes_differ(masks.values())
    return [
        wb.Sample(stem, image, MaskSource(masks[stem], own_palette=own_palette))
        for stem, image in images.items()
    ]


class Masks(wb.Dataset):
    """A folder of images, and one of index, palette or colour masks with the same names."""

    name = "masks"
    tasks = ("segmentation",)

    images: wb.ExistingPath
    masks: wb.ExistingPath
    mask_suffix: str = Field("", description="What a mask's name adds to its image's, such as _L.")
    split: wb.Names | None = Field(None, description="Only these images, as a list or a text file.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        if (path / "SegmentationClass").is_dir():
            return _pascal_layout(path)
        folder = held_out(path)
        if (folder / "_classes.csv").is_file() and any(folder.glob("*_mask.png")):
            return _roboflow_layout(folder)
        pairs = [(folder / "images", folder / name) for name in ("masks", "labels", "annotations")]
        pairs += [(folder, Path(f"{folder}{end}")) for end in ("annot", "_labels", "_masks")]
        for images, masks in pairs:
            if images.is_dir() and any(masks.glob("**/*.png")):
                return {"images": held_out(images), "masks": held_out(masks)}
        return None

    def read(self) -> wb.Data:
        images, masks = Finder(self.images).by_stem(), Finder(self.masks).by_stem(self.mask_suffix)
        if self.images == self.masks and not self.mask_suffix:
            raise wb.InputError(f"{self.masks} is both `images` and `masks`. Give `mask_suffix`.")
        if self.masks.is_relative_to(self.images):
            taken = set(masks.values())
            images = {stem: path for stem, path in images.items() if path not in taken}
        if self.split is not None:
            stems = self._listed(self.split, images)
            images = {stem: images[stem] for stem in stems}
            masks = {stem: masks[stem] for stem in stems if stem in masks}
        advice = "Give `mask_suffix` if the names differ, or list the images to use in `split`."
        samples = paired(images, masks, advice)
        if self.split is not None:
            return wb.Data(samples)
        refuse_mixed_splits(self.images, samples)
        return wb.Data(in_clips(samples, self))

    def _listed(self, names: Sequence[str], images: dict[str, Path]) -> list[str]:
        stems = {name if name in images else name.rpartition(".")[0]: name for name in names}
        absent = [name for stem, name in stems.items() if stem not in images]
        if absent:
            raise wb.InputError(
                f"{self.images} lacks {tools.abridge(absent, 3)}, which `split` lists. "
                "Give one name per line, relative to that folder."
            )
        return list(stems)


def _pascal_layout(root: Path) -> dict[str, Any]:
    """Pascal VOC's folders, which CVAT also exports, with its colours in labelmap.txt."""
    keys: dict[str, Any] = {"images": root / "JPEGImages", "masks": root / "SegmentationClass"}
    lists = [root / f"ImageSets/Segmentation/{split}.txt" for split in (*HELD_OUT, "default")]
    split = next((file for file in lists if file.is_file()), None)
    if split:
        keys["split"] = split
    if (root / "labelmap.txt").is_file():
        rows = [line.split(":") for _, line in lines_of(root / "labelmap.txt") if line[0] != "#"]
        colours = {row[0]: re.findall(r"\d+", row[1]) for row in rows if len(row) > 1}
        keys["classes"] = list(colours)
        keys["colors"] = {name: list(map(int, colour)) for name, colour in colours.items()}
    return keys


def _roboflow_layout(folder: Path) -> dict[str, Any]:
    columns = {name: tools.Column(name, name) for name in ("Pixel Value", "Class")}
    rows = tools.read_table(folder / "_classes.csv", columns)
    ids = {int(row.cells["Pixel Value"]): row.cells["Class"] for row in rows}
    keys = {"images": folder, "masks": folder, "mask_suffix": "_mask"}
    return keys | {"classes": list(dict.fromkeys(ids.values())), "ids": ids}
