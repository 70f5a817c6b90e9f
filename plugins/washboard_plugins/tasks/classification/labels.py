"""How a classifier's labels, given as names or numbers, relate to its outputs."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import (
    IMAGENET_CLASSES,
    ModelClasses,
    imagenet,
    key,
    match_classes,
    titles,
)
from washboard_plugins.tasks.classification.numbering import (
    ModelKeys,
    first_output,
    match_by_number,
    match_by_order,
)

_INDEX = re.compile(r"(\d+)(\.0*)?")  # a table with a gap in it writes 3 as 3.0


@dataclass(frozen=True)
class Output:
    """One of the model's outputs, as the label of an image that has none."""

    index: int


Label = int | str | Output


@dataclass(frozen=True)
class ClassLabels:
    classes: tuple[str, ...]
    """The dataset's, if it lists them."""
    model: ModelKeys

    def parse(self, raw: Any) -> int | str:
        """An index among the dataset's classes or, if it lists none, the model's index or name."""
        text = str(raw.item() if hasattr(raw, "item") else raw).strip()
        classes = self.classes
        if isinstance(raw, str) and classes:
            if text in self._places:
                return self._only(text, self._places[text])
            if key(text) in self._places:
                return self._only(text, self._places[key(text)])
        number = _INDEX.fullmatch(text)
        if number:
            if classes and int(number[1]) >= len(classes):
                raise wb.InputError(
                    f"the label is {text}, but the dataset's classes run from 0 to "
                    f"{len(classes) - 1}. Number them from 0."
                )
            return int(number[1])
        if classes or not text or text.startswith("-"):
            hint = (
                tools.suggest(text, classes) if classes else "Give its name, or its index from 0."
            )
            raise wb.InputError(f"the label '{text}' is not a class. {hint}")
        if self.model.classes:
            self.outputs(text, len(self.model.classes))
        return text

    def written(self, label: Label) -> int | str:
        """The text that `parse` reads as this label."""
        if isinstance(label, Output):
            return label.index - self._first_output
        # Where classes are named by numerals, a numeral is read as a name.
        return (
            self.classes[label] if isinstance(label, int) and str(label) in self._places else label
        )

    def title(self, index: int) -> str:
        """The name of a class as the records number it."""
        names = self._dataset_titles or self._model_titles
        if self._dataset_titles and index >= len(names):
            return self.output_title(index - len(names))
        return names[index] if names else f"class {index}"

    def outputs(self, label: Label, count: int) -> list[int]:
        """Those of a model's `count` outputs that are right for a label."""
        if isinstance(label, Output):
            return [label.index]
        if self.classes:
            return np.flatnonzero(self.to_dataset(count) == label).tolist()
        if isinstance(label, int):
            start = first_output(self.model, count)
            if start + label >= count:
                fix = "Number the labels from 0, or name the dataset's `classes`."
                if start:
                    fix = "If the labels count its background, give it `class_order: numeric`."
                raise wb.InputError(
                    f"a label is {label}, but the model's classes run from 0 to "
                    f"{count - start - 1}. {fix}"
                )
            return [start + label]
        if self.model.classes:
            found, hint = self._finder.outputs(label), "Pair it in the model's `class_map`."
        else:
            known = count == IMAGENET_CLASSES and key(label) in imagenet()
            found = [list(imagenet()).index(key(label))] if known else []
            hint = "Name the model's `classes`, in the order of its outputs."
        if not found:
            raise wb.InputError(f"the model has no class '{label}'. {hint}")
        return found

    def to_dataset(self, count: int) -> wb.Array:
        """For each output, the dataset's class or -1. Unnamed outputs are known by their count."""
        if count not in self._matches:
            self._matches[count] = self._match(count)
        return self._matches[count]

    def _match(self, count: int) -> wb.Array:
        classes, names = self.classes, self.model.classes
        numbered = match_by_number(classes, self.model, count)
        if numbered is not None:
            return numbered
        if not names and self._wordnet and count == IMAGENET_CLASSES:
            names = tuple(imagenet())
        if not names:
            self.model.check_count(count, [len(classes)])
            return match_by_order(classes, self.model)
        match = match_classes(names, classes, self.model.class_map)
        lacking = [name for index, name in enumerate(classes) if index not in match]
        if lacking:
            raise wb.InputError(
                f"the model has no class for the dataset's {tools.abridge(lacking)}. It has "
                f"{tools.abridge(titles(names))}. Pair them in the model's `class_map`."
            )
        return match

    def class_of(self, output: int, count: int) -> int:
        """The dataset's classes come first, then the model's other outputs."""
        if not self.classes:
            return output
        index = int(self.to_dataset(count)[output])
        return index if index >= 0 else len(self.classes) + output

    def label_title(self, label: Label) -> str:
        if isinstance(label, Output):
            return self.output_title(label.index)
        if isinstance(label, str):
            return titles([label])[0]
        return self.title(label if self.classes else self._first_output + label)

    def output_title(self, index: int, count: int = 0) -> str:
        if self._model_titles:
            return self._model_titles[index]
        known = self.to_dataset(count)[index] if count and self.classes else -1
        return self._dataset_titles[known] if known >= 0 else f"class {index}"

    def _only(self, text: str, places: set[int]) -> int:
        if len(places) > 1:
            raise wb.InputError(
                f"the dataset's classes {tools.abridge(sorted(places))} are all called '{text}'. "
                "Give the label as an index."
            )
        return min(places)

    @cached_property
    def _places(self) -> dict[str, set[int]]:
        places: dict[str, set[int]] = {}
        for index, name in enumerate(self.classes):
            for spelling in (name, key(name)):
                places.setdefault(spelling, set()).add(index)
        return places

    @cached_property
    def _first_output(self) -> int:
        return first_output(self.model, len(self.model.classes))

    @cached_property
    def _matches(self) -> dict[int, wb.Array]:
        return {}

    @cached_property
    def _finder(self) -> ModelClasses:
        return ModelClasses(self.model.classes, self.model.class_map)

    @cached_property
    def _wordnet(self) -> bool:
        return all(key(name) in imagenet() for name in self.classes)

    @cached_property
    def _dataset_titles(self) -> list[str]:
        return titles(self.classes)

    @cached_property
    def _model_titles(self) -> list[str]:
        return titles(self.model.classes)
