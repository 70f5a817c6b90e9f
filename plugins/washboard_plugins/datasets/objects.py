"""Datasets that a Python program hands over as objects."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._records import RecordTable, class_facts, joined
from washboard_plugins.tasks._classes import NamedNumber


class Objects(RecordTable):
    """From Python, as `dataset=`: a list, a pandas frame, or a torch or Hugging Face dataset."""

    name = "object"

    items: SkipJsonSchema[Any] = Field(None, exclude=True, description="The object itself.")
    task: SkipJsonSchema[str] = Field("", exclude=True, description="The suite's task.")
    images: wb.ExistingPath | None = Field(
        None,
        description="The folder that a column's paths start from. By default, the current one.",
    )

    def read(self) -> wb.Data:
        items = _indexable(self.items)
        if len(items) and isinstance(items[0], Mapping):
            with tools.located("the dataset"):
                return self._from_rows(items)
        samples = [self._from_item(items, index) for index in range(len(items))]
        names = _own_class_names(self.items) if self.task == "classification" else []
        return wb.Data([_with_class_name(sample, names) for sample in samples])

    def _from_item(self, items: Any, index: int) -> wb.Sample:
        item = items[index]
        if isinstance(item, wb.Sample):
            return item
        if not isinstance(item, tuple | list):
            return wb.Sample(str(index), partial(_picture, items, index, None))
        if len(item) != 2:
            raise wb.InputError(
                "A dataset's items are images, (image, label) pairs, dicts or wb.Sample objects."
            )
        label = self._label(item, items, index, 1)
        return wb.Sample(str(index), partial(_picture, items, index, 0), label)

    def _from_rows(self, items: Any) -> wb.Data:
        first = items[0]
        keys = {str(key): key for key in first}
        header = list(keys)
        pictures = [name for name in header if _is_picture(first[keys[name]])]
        image, label_names = self.image_name(header, pictures), self.label_names(header)
        plain = [name for name in header if name not in (image, *pictures, *label_names)]
        columns: dict[str, list[Any]] = {name: [] for name in plain}
        finder, samples = Finder(self.images or Path.cwd()), []
        for index in range(len(items)):
            row, place = items[index], f"row {index}"
            labels = {name: self._label(row, items, index, keys[name]) for name in label_names}
            with tools.located(place):
                file = _file_of(row[keys[image]], finder)
            picture = file or partial(_picture, items, index, keys[image])
            samples.append(wb.Sample(str(index), picture, joined(labels), place=place))
            for name, cells in columns.items():
                cells.append(_scalar(row.get(keys[name])))
        samples = self._with_columns(_named_by_file(samples), columns)
        return wb.Data(samples, class_facts(_features(self.items), label_names))

    def _label(self, item: Any, items: Any, index: int, key: Any) -> Any:
        label = item[key]
        if label is None or (isinstance(label, float) and np.isnan(label)):
            return None
        # A mask is fetched again when it is needed, so that memory stays flat.
        return partial(_picture, items, index, key) if self.task == "segmentation" else label

    def _with_columns(
        self, samples: Sequence[wb.Sample], columns: Mapping[str, list[Any]]
    ) -> list[wb.Sample]:
        filled = {name: cells for name, cells in columns.items() if set(cells) != {None}}
        table = {"": range(len(samples))} | filled  # the unnamed index gives the table its length
        rows = tools.read_table(table, {"group": self.label_columns()["group"]})
        return [
            replace(sample, group=row.cells.get("group"), metadata=row.metadata)
            for sample, row in zip(samples, rows, strict=True)
        ]


def _indexable(items: Any) -> Any:
    if items is None:
        raise wb.InputError("`type: object` is for Python: call wb.run(suite, dataset=...).")
    if hasattr(items, "batch_sampler"):
        raise wb.InputError("A DataLoader gives batches. Give its `.dataset`.")
    if isinstance(items, Mapping):
        raise wb.InputError(f"The dataset holds the splits {tools.abridge(items)}. Give one.")
    if hasattr(items, "iloc"):  # pandas, whose own index may have gaps
        return items.to_dict("records") if items.ndim == 2 else items.to_list()
    is_stream = any(base.__name__ == "IterableDataset" for base in type(items).__mro__)
    is_indexed = hasattr(items, "__getitem__") and hasattr(items, "__len__") and not is_stream
    if not is_indexed:
        return list(items)
    return _undecoded(items) if _features(items) else items


def _features(items: Any) -> dict[str, Any]:
    """Hugging Face's description of each column. Other datasets have none."""
    return items.features.to_dict() if hasattr(items, "cast_column") and items.features else {}


def _own_class_names(items: Any) -> list[str]:
    """Return the `classes` of a torchvision dataset, unless a transform changes its labels."""
    while hasattr(items, "indices") and hasattr(items, "dataset"):  # a torch Subset
        items = items.dataset
    classes = getattr(items, "classes", None)
    if not isinstance(classes, list | tuple) or getattr(items, "target_transform", None):
        return []
    return [str(name[0] if isinstance(name, tuple) else name) for name in classes]


def _with_class_name(sample: wb.Sample, names: Sequence[str]) -> wb.Sample:
    number = _scalar(sample.label) if names else None
    if type(number) is not int or not 0 <= number < len(names):
        return sample
    label = NamedNumber(number)
    label.name = names[number]
    return replace(sample, label=label)


def _undecoded(dataset: Any) -> Any:
    """The dataset with its files' bytes for images, unless a transform of its own makes those."""
    if dataset.format["type"] == "custom":
        return dataset
    dataset = dataset.with_format(None)
    for name, feature in dataset.features.items():
        if type(feature).__name__ == "Image":
            dataset = dataset.cast_column(name, type(feature)(decode=False))
    return dataset


def _is_picture(cell: Any) -> bool:
    if isinstance(cell, Mapping):
        return "bytes" in cell
    return isinstance(cell, bytes | PIL.Image.Image) or getattr(cell, "ndim", 0) >= 2


def _stored(cell: Any) -> Any:
    """Hugging Face's struct holds a file's bytes, or else its path."""
    return cell.get("bytes") or cell.get("path") if isinstance(cell, Mapping) else cell


def _picture(items: Any, index: int, key: Any) -> Any:
    stored = _stored(items[index] if key is None else items[index][key])
    return Path(stored) if isinstance(stored, str) else stored


def _file_of(cell: Any, finder: Finder) -> Path | None:
    """The file that a cell names, or None if it holds the image itself."""
    name = _stored(cell)
    if _is_picture(name):
        return None
    if name is None or isinstance(name, float):
        raise wb.InputError(f"the image is {name}. Give the image, or its path as text.")
    path = finder.folder / str(name)
    return path if path.is_file() else finder.image(str(name))


def _named_by_file(samples: list[wb.Sample]) -> list[wb.Sample]:
    """If all the images are files, each id becomes its path below the folder that they share."""
    images = [sample.image for sample in samples]
    files = [Path(os.path.normpath(image)) for image in images if isinstance(image, Path)]
    if len(files) < len(samples):
        return samples
    root = os.path.commonpath([file.parent for file in files])
    return [
        replace(sample, id=file.relative_to(root).as_posix())
        for sample, file in zip(samples, files, strict=True)
    ]


def _scalar(cell: Any) -> Any:
    """A cell as a number or as text, or None if it holds more."""
    if hasattr(cell, "shape"):
        return cell.item() if np.prod(cell.shape) == 1 else None
    return None if isinstance(cell, Mapping | list | tuple | set) else cell
