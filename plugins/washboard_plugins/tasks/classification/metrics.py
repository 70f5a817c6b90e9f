"""Scores from the rank that a classifier gives the true class."""

from typing import ClassVar

import numpy as np

import washboard as wb


class _TopK(wb.Metric):
    tasks = ("classification",)
    k: ClassVar[int]

    def per_sample(self, records: wb.Records) -> wb.Array:
        return 100.0 * (records["rank"] <= self.k)

    def per_class(self, records: wb.Records) -> dict[str, float]:
        classes, members = np.unique(records["label"], return_inverse=True)
        means = np.bincount(members, self.per_sample(records)) / np.bincount(members)
        return dict(zip(map(records.task.title, classes.tolist()), means.tolist(), strict=True))


class Top1(_TopK):
    """The share of images whose class scores highest."""

    name = "top1"
    title = "top-1"
    k = 1


class Top5(_TopK):
    """The share of images whose class is among the five that score highest."""

    name = "top5"
    title = "top-5"
    k = 5
