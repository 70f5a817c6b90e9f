"""Recall and precision at the confidence from which a deployed detector's boxes are believed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import Field, field_validator

import washboard as wb
from washboard import tools
from washboard_plugins.metrics._classes import percent, weighted_counts
from washboard_plugins.tasks.detection.box_metric import IOU_THRESHOLDS, BoxMetric, Outcomes


@dataclass(frozen=True)
class _Items:
    """The sample and the class of each of some objects or detections."""

    sample: wb.Array
    label: wb.Array


class _OperatingPoint(BoxMetric):
    """The confident hits, as a share of the objects or of the confident detections."""

    class_name: str | None = Field(
        None, alias="class", description="Score this class alone. By default, all are pooled."
    )
    confidence: float | None = Field(
        None, ge=0, le=1, description="The lowest score that counts. By default, `confident`."
    )
    iou: float = Field(0.5, description="The overlap of a hit: 0.5, 0.55 and so on, up to 0.95.")

    @field_validator("iou")
    @classmethod
    def _is_recorded(cls, iou: float) -> float:
        if not np.isclose(iou, IOU_THRESHOLDS).any():
            raise ValueError("records hold only COCO's thresholds: 0.5, 0.55 and so on, up to 0.95")
        return iou

    def check(self, task: Any) -> None:
        self._class_index(task)

    def describe(self, task: Any) -> str:
        subject = f"the class {self.class_name}" if self.class_name else "all classes together"
        return (
            f"{super().describe(task)} It is for {subject}, from a confidence of "
            f"{self.cut_off(task):g} and at an IoU of {self.iou:g}."
        )

    def title_for(self, records: wb.Records) -> str:
        title = super().title_for(records)
        return f"{title} of {self.class_name}" if self.class_name and not self.renamed else title

    def cut_off(self, task: Any) -> float:
        """The lowest score that counts."""
        return float(task.confident if self.confidence is None else self.confidence)

    def per_sample(self, records: wb.Records) -> wb.Array:
        return percent(*self._counts(records))

    def applies(self, records: wb.Records) -> wb.Array:
        return self._counts(records)[1] > 0

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        hits, whole = self._counts(records)
        if not whole.any():
            raise wb.Undefined(self._why_nothing(records))
        return percent(weights @ hits, weights @ whole)

    def class_scores(self, records: wb.Records, weights: wb.Array) -> dict[str, wb.Array]:
        if self.class_name:
            return {}
        hits, whole = self._items(records)
        classes = np.unique(whole.label)
        counts = (
            weighted_counts(classes.searchsorted(items.label), items.sample, len(classes), weights)
            for items in (hits, whole)
        )
        return dict(zip(map(records.task.class_name, classes), percent(*counts).T, strict=True))

    def class_members(self, records: wb.Records) -> dict[str, wb.Array]:
        return {} if self.class_name else super().class_members(records)

    def _whole(self, outcomes: Outcomes, claimed: wb.Array) -> _Items:
        """What the hits are a share of. `claimed` marks the confident detections that count."""
        raise NotImplementedError

    def _why_nothing(self, records: wb.Records) -> str:
        raise NotImplementedError

    def _counts(self, records: wb.Records) -> list[wb.Array]:
        """Each sample's hits, and the whole that they are a share of."""
        index = self._class_index(records.task)
        return [
            np.bincount(
                items.sample if index is None else items.sample[items.label == index],
                minlength=len(records),
            )
            for items in self._items(records)
        ]

    def _items(self, records: wb.Records) -> tuple[_Items, _Items]:
        outcomes = self.outcomes(records)
        bit = 1 << int(np.abs(IOU_THRESHOLDS - self.iou).argmin())
        confident = outcomes.score >= np.float32(self.cut_off(records.task))
        hit = confident & (outcomes.matched & bit > 0)
        claimed = confident & (outcomes.excused & bit == 0)
        return _Items(outcomes.sample[hit], outcomes.label[hit]), self._whole(outcomes, claimed)

    def _class_index(self, task: Any) -> int | None:
        names = task.dataset.classes or task.model.classes
        if self.class_name is None:
            return None
        if self.class_name in names:
            return int(names.index(self.class_name))
        if not names and self.class_name.isdecimal():
            return int(self.class_name)
        hint = tools.suggest(self.class_name, names) if names else "Give the dataset's `classes`."
        raise wb.InputError(
            f"The metric {self.name} is for the class '{self.class_name}', which the dataset does "
            f"not have. {hint}"
        )


class Recall(_OperatingPoint):
    """The share of the labelled objects that a confident detection finds."""

    name = "recall"
    title = "recall"

    def _whole(self, outcomes: Outcomes, claimed: wb.Array) -> _Items:
        return _Items(outcomes.object_sample, outcomes.object_label)

    def _why_nothing(self, records: wb.Records) -> str:
        if self._class_index(records.task) in records.ragged("unscored").values:
            return f"the model has no class {self.class_name}"
        return "there is no such object to find in these samples"


class Precision(_OperatingPoint):
    """The share of the confident detections that find a labelled object."""

    name = "precision"
    title = "precision"

    def _whole(self, outcomes: Outcomes, claimed: wb.Array) -> _Items:
        return _Items(outcomes.sample[claimed], outcomes.label[claimed])

    def _why_nothing(self, records: wb.Records) -> str:
        return "no such detection reaches the confidence"
