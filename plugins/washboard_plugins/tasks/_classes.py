"""Matching a model's classes to a dataset's, by name or by an explicit map."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import Annotated, Any

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools

ClassMap = Annotated[
    dict[str, str | None],
    Field(description="From a model class (name or index) to a dataset class, or null for none."),
]

_SPELLINGS = {  # Pascal VOC's and Darknet's words, and COCO's
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "hairdryer": "hairdrier",
    "doughnut": "donut",
}
_PLACEHOLDER = re.compile(r"|n/a|label_\d+", re.IGNORECASE)
ONE_SCORE = "If one score decides two classes, give the model a `threshold`: 0 for a logit, or 0.5."
IMAGENET_CLASSES = 1000
_WNID = re.compile(r"n\d{8}(?!\d)")


class NamedNumber(int):
    """A label that is a number, with the name that its dataset object gives that number."""

    name: str


class NamedOutputs(wb.Options):
    """The model keys of a task whose model gives a score for each class."""

    classes: wb.Names = Field((), description="The model's classes, in the order of its outputs.")
    class_map: ClassMap = Field({})
    threshold: float | None = Field(
        None,
        description="For one score and two classes: above this it is the second. 0 for a logit, "
        "0.5 for a probability.",
    )

    def scores(self, output: Any, dimensions: int) -> Any:
        """The model's one array or tensor. Under a `threshold`, with a score for both classes."""
        if isinstance(output, Mapping | list | tuple):
            choices = output if isinstance(output, Mapping) else range(len(output))
            raise wb.InputError(
                "the model gives a dict or list. Return one array for the whole batch, or pick one "
                f"with `output`: {tools.abridge(choices)}."
            )
        if self.threshold is None:
            return output
        output = output[:, None] if np.ndim(output) == dimensions - 1 else output
        if np.shape(output)[1:2] != (1,):
            raise wb.InputError(
                f"the model's output has shape {tuple(np.shape(output))}, which is not one score. "
                "Remove its `threshold`."
            )
        both = output[:, [0, 0]] - self.threshold
        both[:, 0] = 0
        return both

    def check_count(self, outputs: int, fitting: Sequence[int]) -> None:
        """Refuse a wrong count of outputs. Without `classes`, it must be one of `fitting`."""
        if self.classes and outputs != len(self.classes):
            raise wb.InputError(
                f"the model scores {outputs} classes, but its `classes` names {len(self.classes)}. "
                "Name each output, in order."
            )
        if not self.classes and self.class_map:
            raise wb.InputError("`class_map` needs the model's `classes`. Name them, in order.")
        if not self.classes and fitting and outputs not in fitting:
            raise wb.InputError(
                f"the model scores {outputs} classes, but the dataset has {fitting[0]}. Name the "
                "model's `classes` in the order of its outputs, so that they match by name."
            )


def key(name: str) -> str:
    """A name without its case, separators and dialect."""
    wnid = _WNID.match(name)
    if wnid:
        return wnid[0]
    bare = re.sub(r"[\s_\-/,]+", "", unicodedata.normalize("NFC", name).casefold())
    return _SPELLINGS.get(bare, bare)


def is_placeholder(name: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(name.strip()))


@cache
def imagenet() -> dict[str, str]:
    """ImageNet-1k's WordNet ids in the order of its models' outputs, and the words for each."""
    text = files(__package__).joinpath("imagenet_classes.txt").read_text(encoding="utf-8")
    return {line[:9]: line[10:] for line in text.splitlines()}


def imagenet_start(names: Sequence[str]) -> int | None:
    """Where ImageNet-1k's classes begin, in a list that may add a background before or after."""
    if len(names) not in (IMAGENET_CLASSES, IMAGENET_CLASSES + 1):
        return None
    for start in range(len(names) - IMAGENET_CLASSES + 1):
        if _is_imagenet(tuple(names[start : start + IMAGENET_CLASSES])):
            return start
    return None


@lru_cache(maxsize=8)
def _is_imagenet(names: tuple[str, ...]) -> bool:
    """Whether these are ImageNet-1k's classes in order. Libraries reword a few of them."""
    own = [{wnid, key(words), *map(key, words.split(","))} for wnid, words in imagenet().items()]
    known = set().union(*own)
    agree = [key(name) in keys for name, keys in zip(names, own, strict=True) if key(name) in known]
    return len(agree) > 900 and all(agree)


def titles(names: Sequence[str]) -> list[str]:
    """Short names to print, no two alike."""
    short = [imagenet().get(name, name).partition(",")[0] for name in names]
    counts = Counter(short)
    return [name if counts[name] == 1 else f"{name} ({index})" for index, name in enumerate(short)]


class ModelClasses:
    """Finds the outputs of a model that stand for a dataset's class."""

    def __init__(self, names: Sequence[str], class_map: Mapping[str, str | None] | None = None):
        self.names = names
        self._by_name: dict[str, set[int]] = defaultdict(set)
        self._by_synonym: dict[str, set[int]] = defaultdict(set)
        start = imagenet_start(names)
        entries = {} if start is None else dict(enumerate(imagenet().items(), start))
        for index, name in enumerate(names):
            if not is_placeholder(name):
                wnid, words = entries.get(index, (name, name))
                first, *others = words.split(",")
                for word in (name, wnid, words, first):
                    self._by_name[key(word)].add(index)
                for word in others:
                    self._by_synonym[key(word)].add(index)
        self.mapped = {self._output_of(name): target for name, target in (class_map or {}).items()}

    def outputs(self, name: str) -> list[int]:
        """The outputs that the map sends to `name`, and the one of that name."""
        sent = [i for i, target in self.mapped.items() if target and key(target) == key(name)]
        named = self._named(name)
        if len(named) > 1 and sent:
            return sorted(sent)
        return sorted(sent + self._only(name, named - self.mapped.keys()))

    def _named(self, name: str) -> set[int]:
        return self._by_name.get(key(name)) or self._by_synonym.get(key(name), set())

    def _only(self, name: str, named: set[int]) -> list[int]:
        if len(named) > 1:
            choices = " or ".join(f"{i} ({self.names[i]})" for i in sorted(named))
            raise wb.InputError(
                f"'{name}' could be the model's class {choices}. "
                f"Say which on the model, as in `class_map: {{{min(named)}: {name}}}`."
            )
        return list(named)

    def _output_of(self, name: str) -> int:
        found = self._only(name, self._named(name))
        if found:
            return found[0]
        if name.isdecimal() and int(name) < len(self.names):
            return int(name)
        hint = tools.suggest(name, self.names)
        raise wb.InputError(f"class_map: the model has no class '{name}'. {hint}")


def match_classes(
    model: Sequence[str], dataset: Sequence[str], class_map: Mapping[str, str | None] | None = None
) -> wb.Array:
    """For each of the model's classes, its index among the dataset's, or -1.

    They match by `class_map` where it speaks, else by name. An ambiguous name is an input error.
    """
    finder = ModelClasses(model, class_map)
    names, start = list(dataset), imagenet_start(dataset)
    if start is not None and imagenet_start(model) is not None:
        names[start : start + IMAGENET_CLASSES] = imagenet()  # ids are unique, and words are not
    for target in finder.mapped.values():
        if target and key(target) not in map(key, dataset):
            hint = tools.suggest(target, dataset)
            raise wb.InputError(f"class_map: the dataset has no class '{target}'. {hint}")
    to_dataset = np.full(len(model), -1)
    if not class_map and list(map(key, model)) == list(map(key, dataset)):
        to_dataset = np.arange(len(model))
    else:
        for index, name in enumerate(names):
            outputs = finder.outputs(name)
            rival = to_dataset[outputs].max(initial=-1)
            if rival >= 0:
                raise wb.InputError(
                    f"the dataset's classes {rival} ({dataset[rival]}) and {index} "
                    f"({dataset[index]}) both match one class of the model. Rename one of them."
                )
            to_dataset[outputs] = index
    return to_dataset
