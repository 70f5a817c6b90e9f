"""Which output a class stands for, when only its number says so."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._listing import by_number
from washboard_plugins.tasks._classes import IMAGENET_CLASSES, NamedOutputs, imagenet_start


class ModelKeys(NamedOutputs):
    class_order: Literal["numeric", "text"] | None = Field(
        None,
        description="For numbered classes: `numeric` if output n is class n, or `text` if the "
        "model was trained with 10 before 2, as torchvision's ImageFolder sorts folders.",
    )


def first_output(model: ModelKeys, count: int) -> int:
    """The output of class number 0. ImageNet's numbers do not count a background class."""
    if model.class_order:
        return 0
    if not model.classes and count == IMAGENET_CLASSES + 1:
        raise wb.InputError(
            f"the model has {count} outputs, so its first may be a background that ImageNet's "
            "numbers do not count. Name its `classes` or, if each label is the number of an "
            "output, give it `class_order: numeric`."
        )
    return imagenet_start(model.classes) or 0


def match_by_number(classes: Sequence[str], model: ModelKeys, count: int) -> wb.Array | None:
    """For each output, the dataset's class or -1. None if the classes are not the outputs' numbers."""
    if (
        model.class_map
        or not all(map(str.isdecimal, classes))
        or set(classes) <= set(model.classes)
    ):
        return None
    numbers = [int(name) for name in classes]
    if max(numbers) >= count:
        return None
    if len(set(numbers)) < len(numbers):
        raise wb.InputError("two of the dataset's classes have the same number. Rename one.")
    start = first_output(model, count) if max(numbers) < IMAGENET_CLASSES else 0
    outputs = [start + number for number in numbers]
    # A model of ImageNet's is never trained on folders that are numbered.
    if not model.classes and (count != IMAGENET_CLASSES or model.class_order):
        width = min(map(len, classes))
        as_text = sorted(range(count), key=lambda number: str(number).zfill(width))
        places = {number: output for output, number in enumerate(as_text)}
        outputs = _chosen(outputs, [places[number] for number in numbers], classes, model)
    return _inverted(outputs, count)


def match_by_order(classes: Sequence[str], model: ModelKeys) -> wb.Array:
    """For a model that names no classes, and has an output for each of the dataset's."""
    as_listed = list(range(len(classes)))
    if list(classes) != sorted(classes):  # somebody chose this order
        return np.array(as_listed)
    places = {name: output for output, name in enumerate(sorted(classes, key=by_number))}
    outputs = _chosen([places[name] for name in classes], as_listed, classes, model)
    return _inverted(outputs, len(classes))


def _chosen(
    numeric: list[int], as_text: list[int], classes: Sequence[str], model: ModelKeys
) -> list[int]:
    if numeric != as_text and model.class_order is None:
        raise wb.InputError(
            f"the dataset's classes sort one way as text ({tools.abridge(sorted(classes), 5)}) and "
            "another by their numbers, and the model names none. Give it `class_order: text` if it "
            "was trained with torchvision's ImageFolder or Keras, `class_order: numeric` if its "
            "outputs follow the numbers, or else its `classes`."
        )
    return as_text if model.class_order == "text" else numeric


def _inverted(outputs: Sequence[int], count: int) -> wb.Array:
    to_dataset = np.full(count, -1)
    to_dataset[list(outputs)] = np.arange(len(outputs))
    return to_dataset
