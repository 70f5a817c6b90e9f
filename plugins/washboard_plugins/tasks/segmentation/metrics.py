"""Scores from a segmentation's confusion counts."""

import numpy as np

import washboard as wb
from washboard_plugins.metrics._classes import percent, samples_by_class, share_of_rare


def counts(records: wb.Records, name: str) -> wb.Array:
    """(N, C): each image's pixels of each class that are `labelled`, `predicted` or `hits`."""
    classes = records.ragged("classes")
    table = np.zeros((len(records), classes.values.max(initial=0) + 1))
    table[classes.owners, classes.values] = records.ragged(name).values
    return table


class _PixelShare(wb.Metric):
    """Hits as a share of some pixels, which are summed over the images first."""

    tasks = ("segmentation",)

    def _whole(self, records: wb.Records) -> wb.Array:
        raise NotImplementedError

    def _over_classes(self, hits: wb.Array, whole: wb.Array) -> wb.Array:
        raise NotImplementedError

    def per_sample(self, records: wb.Records) -> wb.Array:
        return self._over_classes(counts(records, "hits"), self._whole(records))

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        whole = self._whole(records)
        if not whole.any():
            raise wb.Undefined("every pixel is ignored")
        return self._over_classes(weights @ counts(records, "hits"), weights @ whole)

    def class_scores(self, records: wb.Records, weights: wb.Array) -> dict[str, wb.Array]:
        whole = self._whole(records)
        shares = percent(weights @ counts(records, "hits"), weights @ whole)
        return {records.task.title(at): shares[:, at] for at in np.flatnonzero(whole.any(axis=0))}

    def class_members(self, records: wb.Records) -> dict[str, wb.Array]:
        samples, classes = np.nonzero(counts(records, "labelled"))
        members = samples_by_class(classes, samples)
        return {records.task.title(index): samples for index, samples in members.items()}


class MeanIou(_PixelShare):
    """Mean intersection over union: how well each class's predicted pixels overlap its labelled
    ones, averaged over the classes that are labelled or predicted.
    """

    name = "miou"
    title = "mIoU"

    def rare_share(self, records: wb.Records, weights: wb.Array) -> float:
        return share_of_rare(self.class_scores(records, weights).values())

    def _whole(self, records: wb.Records) -> wb.Array:
        return counts(records, "labelled") + counts(records, "predicted") - counts(records, "hits")

    def _over_classes(self, hits: wb.Array, whole: wb.Array) -> wb.Array:
        return percent((hits / np.where(whole > 0, whole, 1)).sum(1), (whole > 0).sum(1))


class PixelAccuracy(_PixelShare):
    """The share of labelled pixels that get their class."""

    name = "pixel_accuracy"
    title = "pixel accuracy"

    def _whole(self, records: wb.Records) -> wb.Array:
        return counts(records, "labelled")

    def _over_classes(self, hits: wb.Array, whole: wb.Array) -> wb.Array:
        return percent(hits.sum(1), whole.sum(1))
