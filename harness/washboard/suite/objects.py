"""Models and datasets that a Python program hands over as objects."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from washboard.api.dataset import Data, Dataset, Sample
from washboard.api.errors import InputError
from washboard.api.images import Image, read_image, to_image
from washboard.api.model import Model, Network
from washboard.api.subject import ModelSection
from washboard.suite.sections import DatasetSection, Sections, keys_for
from washboard.suite.validation import build, refuse_unknown


class ModelObject(Model):
    """A torch module, or any function of a NumPy batch."""

    name = "object"
    function: Any = Field(exclude=True)
    replaces: Model | None = Field(None, exclude=True)

    def load(self, task: str, device: str) -> Network:
        known: dict[str, Any] = {}
        if self.replaces:
            original = self.replaces.load(task, "cpu")
            known = {"preprocessing": original.preprocessing, "facts": original.facts}
        if (torch := sys.modules.get("torch")) and isinstance(self.function, torch.nn.Module):
            from washboard.api.torch_network import TorchNetwork

            return TorchNetwork(self.function, device=device, **known)
        # A function's behaviour cannot be read from its fields, so its runs are never resumed.
        return Network(self.function, identity=object(), **known)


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


def model_object(sections: Sections, model: Any, section: Mapping[Any, Any]) -> ModelSection:
    """`model` in place of the suite's own, with that one's preprocessing, output and task keys."""
    added = type(sections.task.model)
    keys = build(added, keys_for(added, section), "the model")
    if isinstance(model, Model):
        return ModelSection(model, keys)
    if not callable(model):
        raise InputError("`model` must be a torch module, a function, or a suite's model section.")
    loader = sections.registry.get(Model, section["type"]) if "type" in section else Model
    refuse_unknown(section, ["type", *loader.model_fields, *added.model_fields], "the model")
    replaces = (
        sections.model(section).model if "type" in section and loader.describes_itself else None
    )
    shared = keys_for(Model, section) | {"function": model, "replaces": replaces}
    return ModelSection(build(ModelObject, shared, "the model"), keys)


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
