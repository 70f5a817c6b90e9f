"""Classification: one class for each image."""

import csv
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import ONE_SCORE
from washboard_plugins.tasks.classification.labels import ClassLabels, Label, Output
from washboard_plugins.tasks.classification.metrics import Top1, Top5
from washboard_plugins.tasks.classification.numbering import ModelKeys

if TYPE_CHECKING:
    from torch import Tensor

_LAST_RANK = np.iinfo(np.int32).max


class ClassKeys(wb.Options):
    classes: wb.Names = Field((), description="The classes that the labels name or number.")


class Classification(wb.Task):
    """One class for each image. The model gives (N, C) scores."""

    name = "classification"
    default_metrics = (Top1, Top5)

    restrict: bool = Field(
        False, description="Let only the dataset's classes compete, as ImageNet-A and -R do."
    )
    dataset: ClassKeys = ClassKeys()
    model: ModelKeys = ModelKeys()

    def check(self, *, labelled: bool) -> None:
        if self.restrict and not self.dataset.classes:
            raise wb.InputError("`restrict` needs the dataset's `classes`. Name them.")
        if self.model.classes and self.dataset.classes:
            self._labels.to_dataset(len(self.model.classes))  # which refuses unmatched classes

    def parse(self, raw: Any) -> Label:
        return self._labels.parse(raw)

    def decode(self, output: Any, views: Sequence[wb.View]) -> list[wb.Array]:
        scores = np.array(self._checked(output, len(views)), np.float32)
        if self.restrict:
            scores[:, self._labels.to_dataset(scores.shape[1]) < 0] = -np.inf
        return list(scores)

    def record(self, prediction: wb.Array, label: Label) -> wb.Record:
        right = self._labels.outputs(label, len(prediction))
        invalid = not np.isfinite(prediction.max())
        best = right[prediction[right].argmax()]
        # A tie goes to the lower index, as in argmax, so that equal scores are not all first.
        score = prediction[best]
        ahead = (prediction > score).sum() + (prediction[:best] == score).sum()
        return {
            "label": self._labels.class_of(right[0], len(prediction)),
            "predicted": int(prediction.argmax()),
            "outputs": len(prediction),
            "rank": _LAST_RANK if invalid else int(ahead) + 1,
            "invalid": invalid,
        }

    def as_label(self, prediction: wb.Array) -> Output:
        return Output(int(prediction.argmax()))

    def loss(self, output: Any, labels: Sequence[Any], views: Sequence[wb.View]) -> "Tensor":
        import torch
        from torch.nn import functional

        scores = self._checked(output, len(views)).float()
        right, rivals = np.stack([self.contest(label, scores.shape[1]) for label in labels], 1)

        def only(values: "Tensor", kept: wb.Array) -> "Tensor":
            return values.masked_fill(torch.from_numpy(~kept).to(values.device), -torch.inf)

        plain = -only(only(scores, right | rivals).log_softmax(1), right).logsumexp(1)
        # The same cross-entropy, for where the softmax rounds to 1 and would lose its gradient.
        margin = only(scores, rivals).logsumexp(1) - only(scores, right).logsumexp(1)
        return torch.where(plain > 0, plain, functional.softplus(margin))

    def contest(self, label: Label, count: int) -> tuple[wb.Array, wb.Array]:
        """Return which of `count` outputs are right for a label, and which compete with those."""
        right = np.zeros(count, bool)
        right[self._labels.outputs(label, count)] = True
        rivals = ~right
        if self.restrict:
            rivals &= self._labels.to_dataset(count) >= 0
        return right, rivals

    def title(self, index: int) -> str:
        return self._labels.title(index)

    def caption(self, label: Any, prediction: Any) -> str:
        truth = None if label is None else self._labels.label_title(label)
        if prediction is None:
            return truth or ""
        guess = self._labels.output_title(int(prediction.argmax()), len(prediction))
        if label is None or self.record(prediction, label)["rank"] == 1:
            return truth or guess
        return f"{guess}, not {truth}"

    def prediction_in(self, record: wb.Record) -> wb.Array:
        scores = np.zeros(record["outputs"], np.float32)
        scores[record["predicted"]] = np.nan if record["invalid"] else 1
        return scores

    def truth(self, records: wb.Records) -> dict[str, wb.Array]:
        labels = records["label"]
        return {self.title(index): labels == index for index in np.unique(labels).tolist()}

    def findings(self, clean: wb.Records) -> list[str]:
        found = []
        if self.dataset.classes and not self.model.classes:
            count = int(clean["outputs"][0])
            used = np.flatnonzero(self._labels.to_dataset(count) >= 0).tolist()
            order = [f"{output} is {self._labels.output_title(output, count)}" for output in used]
            found.append(
                f"The model names no classes. Assumed: output {tools.abridge(order, 4)}. "
                "Give the model's `classes` to be sure."
            )
        commonest = np.unique(clean["label"], return_counts=True)[1].max()
        if commonest < len(clean) and (clean["rank"] == 1).sum() <= commonest:
            found.append(
                "On clean images the model is no better than always giving the commonest class. "
                "Check the order of the classes, and the model's color, scale, mean and std."
            )
        return found

    def export(self, folder: Path, labels: Iterable[tuple[str, wb.Size, Any]]) -> dict[str, Any]:
        with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
            table = csv.writer(file)
            table.writerow(["image", "label"])
            table.writerows((name, self._labels.written(label)) for name, _, label in labels)
        section = {"classes": list(self.dataset.classes)} if self.dataset.classes else {}
        return {"type": "csv", "path": "labels.csv", "images": "images", **section}

    def _checked(self, output: Any, images: int) -> Any:
        output = self.model.scores(output, 2)
        shape = tuple(np.shape(output))
        if len(shape) < 2 or shape[0] != images or shape[1] < 2 or set(shape[2:]) - {1}:
            raise wb.InputError(
                f"the model's output for {images} images has shape {shape}. It must be (N, C), "
                f"with a score for each class; `postprocess` can reshape it. {ONE_SCORE}"
            )
        self.model.check_count(shape[1], ())
        return output.reshape(shape[:2])

    @cached_property
    def _labels(self) -> ClassLabels:
        return ClassLabels(self.dataset.classes, self.model)
