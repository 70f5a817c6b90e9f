"""Puts a dataset that a Python program hands over in place of the suite's own."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from washboard.api.dataset import Dataset
from washboard.errors import InputError
from washboard.suite.sections import DatasetSection, Sections, keys_for
from washboard.suite.validation import build, refuse_unknown


def dataset_object(sections: Sections, dataset: Any, section: Mapping[Any, Any]) -> DatasetSection:
    """Return `dataset`, with those keys of the suite's own section that do not describe files."""
    task_keys = type(sections.task.dataset)
    keys = build(task_keys, keys_for(task_keys, section), "the dataset")
    if isinstance(dataset, Dataset):
        return DatasetSection(dataset, keys)
    if isinstance(dataset, str | Path):
        raise InputError("Give `dataset` as a section, such as {'type': 'csv', 'path': ...}.")
    reader = sections.registry.get(Dataset, "object")
    replaced = sections.registry.get(Dataset, section["type"]) if "type" in section else reader
    known = ["type", *reader.model_fields, *replaced.model_fields, *task_keys.model_fields]
    refuse_unknown(section, known, "the dataset")
    given = keys_for(reader, section) | {"items": dataset, "task": sections.task.frame_task}
    return DatasetSection(build(reader, given, "the dataset"), keys)
