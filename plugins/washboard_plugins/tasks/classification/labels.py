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
    NamedNumber,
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
            if text in self._indices:
                return self._only(text, self._indices[text])
            if key(text) in self._indices:
                return self._only(text, self._indices[key(text)])
        number = _INDEX.fullmatch(text)
        if number:
            if classes and int(number[1]) >= len(classes):
                raise wb.InputError(
                    f"the label is {text}, but the dataset's classes run from 0 to "
                    f"{len(classes) - 1}. Number them from 0."
                )
            return raw if isinstance(raw, NamedNumber) else int(number[1])
        if classes or not text or text.startswith("-"):
            hint = (
                tools.suggest(text, classes) if classes else "Give its name, or its index from 0."
            )
            raise wb.InputError(f"the label '{text}' is not a class. {hint}")
        if self.model.classes:
            self.outputs(text, len(self.model.classes))  # which refuses a name that the model lacks
        return text

    def written(self, label: Label) -> int | str:
        """The text that `parse` reads as this label."""
        if isinstance(label, Output):
            return label.index - self._first_output
        # Where classes are named by numerals, a numeral is read as a name.
        if isinstance(label, int) and str(label) in self._indices:
            return self.classes[label]
        return label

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
            return [self._numbered_output(label, count)]
        found = self._named_outputs(label, count)
        if not found:
            hint = "Name the model's `classes`, in the order of its outputs."
            if self.model.classes:
                hint = "Pair it in the model's `class_map`."
            raise wb.InputError(f"the model has no class '{label}'. {hint}")
        return found

    def _numbered_output(self, label: int, count: int) -> int:
        start = first_output(self.model, count)
        if start + label >= count:
            fix = "Number the labels from 0, or name the dataset's `classes`."
            if start:
                fix = "If the labels count its background, give it `class_order: numeric`."
            raise wb.InputError(
                f"a label is {label}, but the model's classes run from 0 to "
                f"{count - start - 1}. {fix}"
            )
        if isinstance(label, NamedNumber):
            self._check_name(label, start + label, count)
        return start + label

    def _check_name(self, label: NamedNumber, output: int, count: int) -> None:
        """Refuse a label whose number and whose name stand for different outputs."""
        try:
            by_name = self._named_outputs(label.name, count)
        except wb.InputError:  # the name could be several classes, so it says nothing
            return
        if by_name and output not in by_name:
            raise wb.InputError(
                f"the dataset calls its label {label} '{label.name}', which is the model's output "
                f"{by_name[0]}. Give the suite's dataset `classes`, in the order in which its "
                "labels count them: for a torchvision dataset, `dataset.classes`."
            )

    def _named_outputs(self, name: str, count: int) -> list[int]:
        if self.model.classes:
            return self._finder.outputs(name)
        is_wordnet_id = count == IMAGENET_CLASSES and key(name) in imagenet()
        return [list(imagenet()).index(key(name))] if is_wordnet_id else []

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
        if not names and self._has_wordnet_ids and count == IMAGENET_CLASSES:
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
        """Number an output as records do: the dataset's classes first, then the other outputs."""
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

    def _only(self, text: str, indices: set[int]) -> int:
        if len(indices) > 1:
            raise wb.InputError(
                f"the dataset's classes {tools.abridge(sorted(indices))} are all called '{text}'. "
                "Give the label as an index."
            )
        return min(indices)

    @cached_property
    def _indices(self) -> dict[str, set[int]]:
        indices: dict[str, set[int]] = {}
        for index, name in enumerate(self.classes):
            for spelling in (name, key(name)):
                indices.setdefault(spelling, set()).add(index)
        return indices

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
    def _has_wordnet_ids(self) -> bool:
        return all(key(name) in imagenet() for name in self.classes)

    @cached_property
    def _dataset_titles(self) -> list[str]:
        return titles(self.classes)

    @cached_property
    def _model_titles(self) -> list[str]:
        return titles(self.model.classes)
