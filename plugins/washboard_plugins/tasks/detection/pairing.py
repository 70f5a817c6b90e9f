"""Translates between a detector's class numbers and the dataset's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import match_classes
from washboard_plugins.tasks.detection.keys import ModelKeys


@dataclass(frozen=True)
class Pairing:
    dataset_classes: tuple[str, ...]
    model: ModelKeys

    def check(self) -> None:
        if self._matches is not None and self._matches.max() < 0:
            raise wb.InputError(
                f"none of the model's classes ({tools.abridge(self.model.classes)}) is among the "
                f"dataset's ({tools.abridge(self.dataset_classes)}). Correct the model's `classes`, "
                "or pair them on the model with `class_map: {model's class: dataset's class}`."
            )

    def to_dataset(self, classes: wb.Array) -> wb.Array:
        """For each of these classes of the model, the dataset's, or -1."""
        count = len(self.model.classes)
        if count and classes.max(initial=0) >= count:
            raise wb.InputError(
                f"the model gave the label {classes.max()}, but its `classes` name only {count}, "
                "counted from 0. List every label, with any background class or unused id."
            )
        if self._matches is not None:
            return np.append(self._matches, -1).take(classes, mode="clip")
        if self.dataset_classes:
            raise wb.InputError(
                "the model's labels are numbers, and which class each stands for is never guessed. "
                "Give the model `classes`: a list of names, or a file with one on each line."
            )
        return classes

    def to_model(self, classes: wb.Array) -> wb.Array:
        """For each of these classes of the dataset, the first of the model's that it has, or -1."""
        if self._matches is None:
            return np.where(classes < (len(self.model.classes) or np.inf), classes, -1)
        same = (classes[:, None] == self._matches) & (self._matches >= 0)
        return np.where(same.any(axis=1), same.argmax(axis=1), -1)

    @cached_property
    def _matches(self) -> wb.Array | None:
        """Each model class's index in the dataset, or -1. None where either side has no names."""
        names, class_map = self.model.classes, self.model.class_map
        if not names:  # a map from numbers is enough
            highest = max((int(source) for source in class_map if source.isdecimal()), default=-1)
            names = ("",) * (highest + 1)
        if not (names and self.dataset_classes):
            return None
        return match_classes(names, self.dataset_classes, class_map)
