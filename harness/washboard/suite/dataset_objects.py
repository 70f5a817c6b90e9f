"""Datasets that a Python program hands over as objects."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from washboard.api.dataset import Data, Dataset, Sample
from washboard.arrays import Image
from washboard.errors import InputError
from washboard.suite.sections import DatasetSection, Sections, keys_for
from washboard.suite.validation import build, refuse_unknown
from washboard.tools.images import read_image, to_image


@dataclass(frozen=True)
class _Item:
    """An item's image, fetched when it is needed so that a lazy dataset stays lazy."""

    items: Any
    index: int

    def __call__(self) -> Image:
        image = _pair(self.items[self.index])[0]
        return read_image(Path(image)) if isinstance(image, str | Path) else to_image(image)

    def __fingerprint__(self) -> Image:
        return self()


def _pair(item: Any) -> tuple[Any, Any]:
    if not isinstance(item, tuple | list):
        return item, None
    if len(item) != 2:
        raise InputError("A dataset's items are images, (image, label) pairs or wb.Sample objects.")
    return item[0], item[1]


class DatasetObject(Dataset):
    """A sequence of images, of (image, label) pairs, or of samples."""

    name = "object"
    items: Any = Field(exclude=True)

    def read(self) -> Data:
        items = self.items if hasattr(self.items, "__getitem__") else list(self.items)
        samples = []
        for index in range(len(items)):
            if not isinstance(item := items[index], Sample):
                item = Sample(str(index), _Item(items, index), _pair(item)[1])
            samples.append(item)
        return Data(samples)


def dataset_object(sections: Sections, dataset: Any, section: Mapping[Any, Any]) -> DatasetSection:
    """`dataset` in place of the suite's own, with that one's shared and task keys."""
    added = type(sections.task.dataset)
    keys = build(added, keys_for(added, section), "the dataset")
    if isinstance(dataset, Dataset):
        return DatasetSection(dataset, keys)
    if isinstance(dataset, str | Path):
        raise InputError("Give `dataset` as a section, such as {'type': 'csv', 'path': ...}.")
    if hasattr(dataset, "batch_sampler"):
        raise InputError("A DataLoader gives batches. Give its `.dataset`, without transforms.")
    reader = sections.registry.get(Dataset, section["type"]) if "type" in section else Dataset
    refuse_unknown(section, ["type", *reader.model_fields, *added.model_fields], "the dataset")
    shared = keys_for(Dataset, section) | {"items": dataset}
    return DatasetSection(build(DatasetObject, shared, "the dataset"), keys)
