"""Images and their masks, in two folders."""

from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder


def paired(images: dict[str, Path], masks: dict[str, Path], advice: str) -> wb.Data:
    for these, those, lack in ((images, masks, "mask"), (masks, images, "image")):
        if alone := [path for stem, path in these.items() if stem not in those]:
            raise wb.InputError(
                f"{alone[0].parent}: there is no {lack} for "
                f"{tools.abridge((path.name for path in alone), 3)}. {advice}"
            )
    return wb.Data([wb.Sample(stem, path, masks[stem]) for stem, path in images.items()])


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
        pairs = [(path / "images", path / name) for name in ("masks", "labels", "annotations")]
        pairs += [(path, path.with_name(path.name + end)) for end in ("annot", "_labels", "_masks")]
        found = [(a, b) for a, b in pairs if a.is_dir() and any(b.glob("**/*.png"))]
        return {"images": found[0][0], "masks": found[0][1]} if found else None

    def read(self) -> wb.Data:
        images, masks = Finder(self.images).by_stem(), Finder(self.masks).by_stem(self.mask_suffix)
        if self.images == self.masks and not self.mask_suffix:
            raise wb.InputError(f"{self.masks} is both `images` and `masks`. Give `mask_suffix`.")
        if self.masks.is_relative_to(self.images):
            taken = set(masks.values())
            images = {stem: path for stem, path in images.items() if path not in taken}
        if self.split is not None:
            stems = {
                name if name in images else name.rpartition(".")[0]: name for name in self.split
            }
            if absent := [name for stem, name in stems.items() if stem not in images]:
                raise wb.InputError(
                    f"{self.images} lacks {tools.abridge(absent, 3)}, which `split` lists. "
                    "Give one name per line, relative to that folder."
                )
            images = {stem: images[stem] for stem in stems}
            masks = {stem: masks[stem] for stem in stems if stem in masks}
        advice = "Give `mask_suffix` if the names differ, or list the images to use in `split`."
        return paired(images, masks, advice)
