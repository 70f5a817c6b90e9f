"""The detection task."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.tasks.detection import dialects, drawing, labels, matching, packing
from washboard_plugins.tasks.detection.average_precision import (
    MeanAveragePrecision,
    MeanAveragePrecision50,
)
from washboard_plugins.tasks.detection.boxes import ANY_CLASS, Detections, Objects, clipped
from washboard_plugins.tasks.detection.export import as_coco
from washboard_plugins.tasks.detection.findings import findings
from washboard_plugins.tasks.detection.keys import DatasetKeys, ModelKeys
from washboard_plugins.tasks.detection.output import RawOutput, as_detections, per_image
from washboard_plugins.tasks.detection.pairing import Pairing

if TYPE_CHECKING:
    from torch import Tensor

_COCO_DETECTIONS = 100


class Detection(wb.Task):
    """Find objects as boxes, scored as COCO does."""

    name = "detection"
    default_metrics = (MeanAveragePrecision, MeanAveragePrecision50)

    dataset: DatasetKeys = DatasetKeys()
    model: ModelKeys = ModelKeys()
    confident: float = Field(
        0.25, description="The score from which a box is drawn, and is the truth for consistency."
    )
    max_detections: PositiveInt | None = Field(
        None, description="The most detections of a class that count in an image. COCO's is 100."
    )

    def class_name(self, index: int) -> str:
        names = self.dataset.classes or self.model.classes
        return names[index] if index < len(names) else str(index)

    def check(self, *, labelled: bool) -> None:
        self._pairing.check()

    def upright(self, raw: Any, turn: wb.Turn) -> Any:
        return labels.upright(dialects.standard(raw, self.dataset.box_format), turn)

    def parse(self, raw: Any) -> labels.Annotation:
        label = dialects.standard(raw, self.dataset.box_format)
        annotation = labels.parse(label, self.dataset, self._indices)
        objects = annotation.objects
        most = np.unique(objects.classes[~objects.ignored], return_counts=True)[1].max(initial=0)
        if self.max_detections is None and most > _COCO_DETECTIONS:
            raise wb.InputError(
                f"the image has {most} objects of one class, but COCO scores only the best "
                f"{_COCO_DETECTIONS} detections of each, so no model could find them all. Raise "
                f"the limit, as in `task: {{type: detection, max_detections: {max(1000, 2 * most)}}}`, "
                f"or set it to {_COCO_DETECTIONS} for COCO's own figure."
            )
        return annotation

    def label(self, parsed: labels.Annotation, size: wb.Size) -> Objects:
        return parsed.on(size, self.dataset)

    def move(self, label: Objects, warp: wb.Warp) -> Objects:
        return label.moved(warp)

    def decode(self, output: Any, views: Sequence[wb.View]) -> list[Detections]:
        pairs = zip(per_image(output, len(views)), views, strict=True)
        return [self._in_frame(as_detections(found), view) for found, view in pairs]

    def record(self, prediction: Detections, label: Objects) -> wb.Record:
        scored = self._pairing.to_model(label.classes) >= 0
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
            **matching.by_size(prediction, label, scored & ~label.ignored),
            "shapes": prediction.shapes and label.shapes,
            "invalid": prediction.invalid,
        }

    def as_label(self, prediction: Detections) -> Objects:
        sure = self._confident(prediction)
        return Objects(
            sure.boxes, sure.classes, np.zeros(len(sure.classes), bool), shapes=sure.shapes
        )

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
        scores = np.maximum(scores.tolist(), self.confident)
        return Detections(boxes, scores, classes, record["invalid"])

    def truth(self, records: wb.Records) -> dict[str, wb.Array]:
        objects = records.ragged("objects")
        classes, owners = objects.values, objects.owners
        return {
            self.class_name(index): np.bincount(owners[classes == index], minlength=len(records))
            for index in np.unique(classes)
        }

    def label_settings(self) -> dict[str, Any]:
        return {"past_edge": self.dataset.past_edge or "keep"}

    def pack(self, records: wb.Records, metrics: Sequence[wb.Metric]) -> bytes | None:
        return packing.pack(records, metrics)

    def unpack(self, packed: bytes) -> wb.Records:
        return packing.unpack(self, packed)

    def findings(self, clean: wb.Records) -> list[str]:
        return findings(clean)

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
    def _pairing(self) -> Pairing:
        return Pairing(self.dataset.classes, self.model)

    def _in_frame(self, found: Detections, view: wb.View) -> Detections:
        boxes = view.to_frame(found.boxes.reshape(-1, 2)).reshape(-1, 4)
        boxes = clipped(boxes, view.frame) if self.model.clip_boxes else boxes
        found = replace(found, boxes=boxes, classes=self._pairing.to_dataset(found.classes))
        return found[found.classes >= 0].best(self.max_detections or _COCO_DETECTIONS)

    def _target(self, label: Objects, view: wb.View) -> Objects:
        classes = self._pairing.to_model(label.classes)
        known = (classes >= 0) | (label.classes == ANY_CLASS)
        return replace(label, classes=classes)[known].seen(view)

    def _marks(self, label: Objects | None, prediction: Detections | None) -> list[drawing.Mark]:
        if prediction is None:
            return drawing.marks(label, None, self.class_name)
        if label is not None:  # an object that the model has no class for is no miss
            unscored = self._pairing.to_model(label.classes) < 0
            label = replace(label, ignored=label.ignored | unscored)
        return drawing.marks(label, self._confident(prediction), self.class_name)

    def _confident(self, found: Detections) -> Detections:
        return found[found.scores >= self.confident]
