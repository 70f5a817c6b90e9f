"""Scores from the rank that a classifier gives the true class."""

from typing import ClassVar

import numpy as np

import washboard as wb
from washboard_plugins.metrics._classes import percent, samples_by_class, weighted_counts


class _TopK(wb.Metric):
    tasks = ("classification",)
    k: ClassVar[int]

    def per_sample(self, records: wb.Records) -> wb.Array:
        return 100.0 * (records["rank"] <= self.k)

    def class_scores(self, records: wb.Records, weights: wb.Array) -> dict[str, wb.Array]:
        classes, members = np.unique(records["label"], return_inverse=True)
        right = np.flatnonzero(self.per_sample(records))
        hits = weighted_counts(members[right], right, len(classes), weights)
        drawn = weighted_counts(members, np.arange(len(records)), len(classes), weights)
        names = map(records.task.title, classes.tolist())
        return dict(zip(names, percent(hits, drawn).T, strict=True))

    def class_members(self, records: wb.Records) -> dict[str, wb.Array]:
        members = samples_by_class(records["label"], np.arange(len(records)))
        return {records.task.title(index): samples for index, samples in members.items()}


class Top1(_TopK):
    """Top-1 accuracy: the share of images whose true class gets the highest score."""

    name = "top1"
    title = "top-1"
    k = 1


class Top5(_TopK):
    """Top-5 accuracy: the share of images whose true class is among the five highest scores."""

    name = "top5"
    title = "top-5"
    k = 5
