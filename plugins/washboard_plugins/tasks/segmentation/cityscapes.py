"""The Cityscapes layout (Cordts et al., CVPR 2016)."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

import washboard as wb
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._listing import in_clips
from washboard_plugins.tasks.segmentation.mask_folders import paired

_LABEL_IDS = {  # in the order of their train ids
    7: "road", 8: "sidewalk", 11: "building", 12: "wall", 13: "fence", 17: "pole",
    19: "traffic light", 20: "traffic sign", 21: "vegetation", 22: "terrain", 23: "sky",
    24: "person", 25: "rider", 26: "car", 27: "truck", 28: "bus", 31: "train",
    32: "motorcycle", 33: "bicycle",
}  # fmt: skip


class Cityscapes(wb.Dataset):
    """Cityscapes as it is downloaded, scored on its 19 training classes."""

    name = "cityscapes"
    known_keys = ("classes", "ignore")
    tasks = ("segmentation",)

    path: wb.ExistingPath = Field(description="The folder that holds leftImg8bit and gtFine.")
    split: str = "val"
    annotations: Literal["gtFine", "gtCoarse"] = "gtFine"

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        return {"path": path} if (path / "leftImg8bit").is_dir() else None

    def read(self) -> wb.Data:
        images = Finder(self.path / "leftImg8bit" / self.split).by_stem("_leftImg8bit")
        ending = f"_{self.annotations}_labelIds"
        masks = Finder(self.path / self.annotations / self.split).by_stem(ending)
        facts = {
            "classes": tuple(_LABEL_IDS.values()),
            "ids": _LABEL_IDS,
            "ignore": [value for value in range(34) if value not in _LABEL_IDS],
        }
        samples = paired(images, masks, "Unpack both archives in full.")
        return wb.Data(in_clips(samples, self), facts)
