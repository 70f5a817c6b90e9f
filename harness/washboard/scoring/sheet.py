"""One metric's scores under one condition: of the whole, of each class and of each sample."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from washboard.api.metric import Metric
from washboard.api.records import Records
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.errors import Undefined
from washboard.scoring.cells import Cells
from washboard.scoring.resampled import Resampled
from washboard.scoring.resampling import DRAWS, Resampling
from washboard.tools.messages import blame

Answer = TypeVar("Answer")


class _unlocked_property(cached_property[Answer]):
    """Before Python 3.12, a cached property lets only one thread compute for all instances."""

    def __init__(self, method: Callable[[Any], Answer]) -> None:
        super().__init__(method)
        self.lock = nullcontext()


@dataclass(frozen=True, eq=False)
class Sheet:
    """Calls the metric for each thing once, when it is first needed."""

    cells: Cells
    task: Task
    metric: Metric
    condition: str
    resampling: Callable[[], Resampling]
    """It is asked for late, because it is chosen from the scores of single samples."""

    def resampled(self, class_name: str | None = None) -> Resampled:
        if class_name is None:
            return self._whole
        if class_name in self._classes:
            return self._classes[class_name]
        return Resampled.missing(f"no sample holds the class {class_name}")

    @_unlocked_property
    def per_sample(self) -> Array:
        scores = self._ask(self.metric.own_scores, lambda reason: np.array(np.nan))
        return self.cells.spread(self.condition, scores)

    def per_sample_of(self, class_name: str) -> Array:
        """The class's score in each sample that holds it."""
        scores = np.full(len(self.cells), np.nan)
        for sample in np.unique(self.class_members.get(class_name, np.arange(0))):
            alone = replace(self, cells=self.cells.take(np.array([sample])))
            scores[sample] = alone.per_class.get(class_name, np.nan)
        return scores

    @_unlocked_property
    def per_class(self) -> dict[str, float]:
        return self._ask(self.metric.per_class, lambda reason: {})

    @_unlocked_property
    def class_members(self) -> dict[str, Array]:
        """The samples in which each class is labelled: an index for each of its objects."""
        samples = self.cells.samples(self.condition)
        members = self._ask(self.metric.class_members, lambda reason: {})
        return {name: samples[indices] for name, indices in members.items()}

    @property
    def class_counts(self) -> dict[str, int]:
        return {name: len(members) for name, members in self.class_members.items()}

    @_unlocked_property
    def _whole(self) -> Resampled:
        weights = self._weights()  # first, since choosing them reads other conditions' records

        def score(records: Records) -> Resampled:
            values = np.asarray(self.metric.score(records, weights), np.float64)
            counted = self.cells.samples(self.condition)[self.metric.applies(records)]
            figure = self._figure(values.reshape(1 + DRAWS), counted)
            return replace(figure, rare_share=self.metric.rare_share(records, weights))

        return self._ask(score, Resampled.missing)

    @_unlocked_property
    def _classes(self) -> dict[str, Resampled]:
        def score(records: Records) -> dict[str, Array]:
            scores = self.metric.class_scores(records, self._weights())
            _ = self.per_class  # which the gates would otherwise read the records again for
            return scores

        return {
            name: self._figure(values, np.unique(self.class_members.get(name, np.arange(0))))
            for name, values in self._ask(score, lambda reason: {}).items()
        }

    def _figure(self, values: Array, samples: Array) -> Resampled:
        unit = None if self.metric.signed else self.metric.unit
        return Resampled(values, self.resampling().among(samples), unit)

    def _weights(self) -> Array:
        present = self.cells.present[self.condition]
        if not present.any():
            return np.empty((1 + DRAWS, 0))
        weights = self.resampling().weights
        return weights if present.all() else weights[:, present]

    def _ask(
        self, question: Callable[[Records], Answer], otherwise: Callable[[str], Answer]
    ) -> Answer:
        """The metric's answer or, if it has none, what `otherwise` makes of the reason."""
        if not self.cells.present[self.condition].any():
            return otherwise("there are no samples to score")
        records = self.cells.records(self.condition, self.task, labelled=self.metric.needs_labels)
        culprit = f"The metric {self.metric.name} failed on {self.condition}"
        with blame(culprit), np.errstate(invalid="ignore", divide="ignore"):
            try:
                return question(records)
            except Undefined as reason:
                return otherwise(str(reason))
