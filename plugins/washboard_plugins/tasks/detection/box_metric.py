"""What every score of boxes shares: the outcomes that records hold, for objects of one size.

A record holds, for each detection, its score, its class, and one bit per IoU threshold for whether
it `matched` an object or is `excused` by an ignore region; and the class of each object. It holds
the same again for each of COCO's sizes, since objects of another size excuse a detection too.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import Field

import washboard as wb
from washboard_plugins.metrics._classes import samples_by_class

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
EVERY_THRESHOLD = 2 ** len(IOU_THRESHOLDS) - 1
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, np.inf)}
"""The least and the greatest area, in pixels."""
_SIZES_IN_WORDS = {"small": "up to 32x32", "medium": "32x32 to 96x96", "large": "96x96 or more"}


@dataclass(frozen=True, eq=False)
class Outcomes:
    """All of a condition's detections, and all the objects that there are to find."""

    sample: wb.Array
    label: wb.Array
    score: wb.Array
    matched: wb.Array
    excused: wb.Array
    object_sample: wb.Array
    object_label: wb.Array


class BoxMetric(wb.Metric):
    """A score of detections, among all objects or those of one size."""

    tasks = ("detection",)

    size: Literal["small", "medium", "large"] | None = Field(
        None, description="Score only objects of this size, as COCO defines it."
    )

    def describe(self, task: Any) -> str:
        if self.size is None:
            return super().describe(task)
        area = _SIZES_IN_WORDS[self.size]
        return f"{super().describe(task)} Only {self.size} objects count: {area} pixels in area."

    def title_for(self, records: wb.Records) -> str:
        if self.renamed:
            return self.renamed
        # Where labels and output hold masks or keypoints, a reader may take those to be scored.
        has_shapes = "shapes" in records.columns and records["shapes"].any()
        title = f"box {self.title}" if has_shapes else self.title
        return f"{title} ({self.size})" if self.size else title

    def class_members(self, records: wb.Records) -> dict[str, wb.Array]:
        outcomes = self.outcomes(records)
        members = samples_by_class(outcomes.object_label, outcomes.object_sample)
        return {records.task.class_name(index): samples for index, samples in members.items()}

    def outcomes(self, records: wb.Records) -> Outcomes:
        found, objects = records.ragged("classes"), records.ragged("objects")
        if self.size is None:
            prefix, shift, wanted = "", 0, np.ones(len(objects.values), bool)
        elif has_sizes(records):
            place = list(SIZES).index(self.size)
            prefix, shift = "sized_", place * len(IOU_THRESHOLDS)
            wanted = records.ragged("object_sizes").values.astype(np.int8) >> place & 1 > 0
        else:
            raise wb.Undefined("these records do not hold the objects' sizes; run them again")
        matched, excused = (
            records.ragged(prefix + name).values.astype(np.int32) >> shift & EVERY_THRESHOLD
            for name in ("matched", "excused")
        )
        scores = records.ragged("scores").values
        targets = objects.owners[wanted], objects.values[wanted]
        return Outcomes(found.owners, found.values, scores, matched, excused, *targets)


def has_sizes(records: wb.Records) -> bool:
    """Older records lack the columns, and a run may hold some of those beside newer ones."""
    return all(
        sized in records.columns
        and len(records.ragged(sized).values) == len(records.ragged(plain).values)
        for sized, plain in (("sized_matched", "matched"), ("object_sizes", "objects"))
    )
