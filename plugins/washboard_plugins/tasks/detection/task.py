"""The detection task."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import ClassMap, match_classes
from washboard_plugins.tasks.detection import drawing, labels, matching
from washboard_plugins.tasks.detection.average_precision import (
    MeanAveragePrecision,
    MeanAveragePrecision50,
)
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Detections, Objects, clipped
from washboard_plugins.tasks.detection.export import as_coco
from washboard_plugins.tasks.detection.output import RawOutput, as_detections, per_image

if TYPE_CHECKING:
    from torch import Tensor

_LOW_MAP50 = 5
_ENOUGH_OBJECTS = 10


class DatasetKeys(wb.Options):
    classes: wb.Names = Field((), description="The class names, where the format has none.")


class ModelKeys(wb.Options):
    asks = {"classes": False}

    classes: wb.Names = Field((), description="The name of each label that the model gives.")
    class_map: ClassMap = Field(default_factory=dict)
    clip_boxes: bool = Field(False, description="Cut detections off at the edge of the image.")


class Detection(wb.Task):
    """Find objects as boxes, scored as COCO does."""

    name = "detection"
    default_metrics = (MeanAveragePrecision, MeanAveragePrecision50)
    # Later layers would forget the classes that a small training set lacks.
    depth, learning_rate = 0.2, 0.0005

    dataset: DatasetKeys = DatasetKeys()
    model: ModelKeys = ModelKeys()
    confident: float = Field(
        0.25, description="The score from which a box is drawn, and is the truth for consistency."
    )

    def class_name(self, index: int) -> str:
        names = self.dataset.classes or self.model.classes
        return names[index] if index < len(names) else str(index)

    def check(self, *, labelled: bool) -> None:
        if self._to_dataset is not None and self._to_dataset.max() < 0:
            raise wb.InputError(
                f"none of the model's classes ({tools.abridge(self.model.classes)}) is among the "
                f"dataset's ({tools.abridge(self.dataset.classes)}). Correct the model's `classes`, "
                "or pair them on the model with `class_map: {model's class: dataset's class}`."
            )

    def parse(self, raw: Any) -> labels.Annotation:
        return labels.parse(raw, self._indices, len(self.dataset.classes))

    def label(self, parsed: labels.Annotation, size: wb.Size) -> Objects:
        return parsed.on(size)

    def move(self, label: Objects, warp: wb.Warp) -> Objects:
        return label.moved(warp)

    def decode(self, output: Any, views: Sequence[wb.View]) -> list[Detections]:
        pairs = zip(per_image(output, len(views)), views, strict=True)
        return [self._in_frame(as_detections(found), view) for found, view in pairs]

    def record(self, prediction: Detections, label: Objects) -> wb.Record:
        scored = self._model_classes(label.classes) >= 0
        matched, excused = matching.match(prediction, label)
        located, misnamed = matching.naming(self._confident(prediction), label[scored])
        return {
            "scores": prediction.scores.astype(np.float32),
            "classes": prediction.classes.astype(np.int32),
            "matched": matched,
            "excused": excused,
            "objects": label.classes[scored & ~label.ignored].astype(np.int32),
            "unscored": label.classes[~scored & ~label.ignored].astype(np.int32),
            "boxes": self._confident(prediction).boxes.astype(np.float32).ravel(),
            "located": int(located),
            "misnamed": int(misnamed),
            "invalid": prediction.invalid,
        }

    def as_label(self, prediction: Detections) -> Objects:
        sure = self._confident(prediction)
        return Objects(sure.boxes, sure.classes, np.zeros(len(sure.classes), bool))

    def loss(self, output: Any, labels: Sequence[Objects], views: Sequence[wb.View]) -> "Tensor":
        import torch

        from washboard_plugins.tasks.detection._loss import detections_loss

        targets = [self._target(label, view) for label, view in zip(labels, views, strict=True)]
        if isinstance(output, RawOutput):
            return output.loss(targets)
        return torch.stack(list(map(detections_loss, per_image(output, len(views)), targets)))

    def at_stake(self, prediction: Detections, label: Objects) -> bool:
        return len(prediction.scores) > 0

    def draw(
        self, picture: wb.Image, scale: float, label: Objects | None, prediction: Detections | None
    ) -> wb.Image:
        return drawing.draw(picture, scale, self._marks(label, prediction))

    def caption(self, label: Objects | None, prediction: Detections | None) -> str:
        if prediction is not None and prediction.invalid:
            return "the output is not finite"
        cut_off = None if prediction is None else self.confident
        marks = self._marks(label, prediction)
        return drawing.caption(marks, labelled=label is not None, confidence=cut_off)

    def key(self, label: Any, prediction: Any) -> Mapping[str, Sequence[int]]:
        return drawing.key(self._marks(label, prediction))

    def prediction_in(self, record: wb.Record) -> Detections | None:
        if "boxes" not in record:  # as in a baseline of format 1
            return None
        boxes = record["boxes"].reshape(-1, 4)
        scores, classes = (record[name][: len(boxes)] for name in ("scores", "classes"))
        # Rounding to float32 must not take a confident box under the cut-off.
        return Detections(
            boxes, np.maximum(scores.tolist(), self.confident), classes, record["invalid"]
        )

    def truth(self, records: wb.Records) -> dict[str, wb.Array]:
        objects = records.ragged("objects")
        classes, owners = objects.values, objects.owners
        return {
            self.class_name(index): np.bincount(owners[classes == index], minlength=len(records))
            for index in np.unique(classes)
        }

    def findings(self, clean: wb.Records) -> list[str]:
        findings = []
        scored = len(clean.ragged("objects").values)
        if unscored := Counter(map(self.class_name, clean.ragged("unscored").values)):
            counts = tools.abridge((f"{name} ({n})" for name, n in unscored.most_common()), 40)
            findings.append(
                f"{unscored.total()} of {unscored.total() + scored} objects are left out of the "
                f"scores, because the model has no class of their name: {counts}. "
                "Pair classes on the model with `class_map`."
            )
        if self.model.classes and not self.dataset.classes and scored:
            used = np.unique(clean.ragged("objects").values)
            order = tools.abridge((f"{index} is {self.class_name(index)}" for index in used), 4)
            findings.append(
                f"The dataset names no classes. Assumed: {order}. Give its `classes` to be sure."
            )
        located, misnamed = clean["located"].sum(), clean["misnamed"].sum()
        if located >= _ENOUGH_OBJECTS and misnamed > 0.4 * located:
            findings.append(
                f"The model gives the wrong class to {misnamed} of the {located} objects that it "
                "finds. Check the order of its `classes`: some lists start with a background "
                "class, and COCO's has 80 names or 91."
            )
        elif (
            scored and MeanAveragePrecision50().score(clean, np.ones((1, len(clean)))) < _LOW_MAP50
        ):
            findings.append(
                f"The clean mAP50 is under {_LOW_MAP50}. Check that boxes are x1, y1, x2, y2 in "
                "the pixels of the model's input, and check its `classes`, `color` and `scale`."
            )
        return findings

    def export(self, folder: Path, labels: Iterable[tuple[str, wb.Size, Any]]) -> dict[str, Any]:
        labels = list(labels)
        highest = max((label.classes.max(initial=0) for _, _, label in labels), default=0)
        count = len(self.dataset.classes or self.model.classes) or highest + 1
        document = as_coco(labels, [self.class_name(index) for index in range(count)])
        (folder / "annotations.json").write_text(json.dumps(document), encoding="utf-8")
        return {"type": "coco", "path": "annotations.json", "images": "images"}

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.dataset.classes)}

    @cached_property
    def _to_dataset(self) -> wb.Array | None:
        """Each model class's index in the dataset, or -1. None where either side has no names."""
        names, class_map = self.model.classes, self.model.class_map
        if not names:  # a map from numbers is enough
            highest = max((int(source) for source in class_map if source.isdecimal()), default=-1)
            names = ("",) * (highest + 1)
        if not (names and self.dataset.classes):
            return None
        return match_classes(names, self.dataset.classes, class_map)

    def _dataset_classes(self, classes: wb.Array) -> wb.Array:
        if (count := len(self.model.classes)) and classes.max(initial=0) >= count:
            raise wb.InputError(
                f"the model gave the label {classes.max()}, but its `classes` name only {count}, "
                "counted from 0. List every label, with any background class or unused id."
            )
        if self._to_dataset is not None:
            return np.append(self._to_dataset, -1).take(classes, mode="clip")
        if self.dataset.classes:
            raise wb.InputError(
                "the model's labels are numbers, and which class each stands for is never guessed. "
                "Give the model `classes`: a list of names, or a file with one on each line."
            )
        return classes

    def _model_classes(self, classes: wb.Array) -> wb.Array:
        """For each dataset class, the first of the model's that stands for it, or -1."""
        if self._to_dataset is None:
            return np.where(classes < (len(self.model.classes) or np.inf), classes, -1)
        same = (classes[:, None] == self._to_dataset) & (self._to_dataset >= 0)
        return np.where(same.any(axis=1), same.argmax(axis=1), -1)

    def _in_frame(self, found: Detections, view: wb.View) -> Detections:
        boxes = view.to_frame(found.boxes.reshape(-1, 2)).reshape(-1, 4)
        boxes = clipped(boxes, view.frame) if self.model.clip_boxes else boxes
        found = replace(found, boxes=boxes, classes=self._dataset_classes(found.classes))
        return matching.ranked(found[found.classes >= 0])

    def _target(self, label: Objects, view: wb.View) -> Objects:
        classes = self._model_classes(label.classes)
        known = (classes >= 0) | (label.classes == ANY_CLASS)
        return replace(label, classes=classes)[known].seen(view)

    def _marks(self, label: Objects | None, prediction: Detections | None) -> list[drawing.Mark]:
        if prediction is None:
            return drawing.marks(label, None, self.class_name)
        if label is not None:  # an object that the model has no class for is no miss
            label = replace(label, ignored=label.ignored | (self._model_classes(label.classes) < 0))
        return drawing.marks(label, self._confident(prediction), self.class_name)

    def _confident(self, found: Detections) -> Detections:
        return found[found.scores >= self.confident]
