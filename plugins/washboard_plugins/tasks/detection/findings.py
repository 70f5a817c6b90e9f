"""Signs in a detector's clean records that the suite is set up wrongly."""

from collections import Counter

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks.detection.average_precision import MeanAveragePrecision50

_LOW_MAP50 = 5
_ENOUGH_OBJECTS = 10
_MOST_MISNAMED = 0.4


def findings(clean: wb.Records) -> list[str]:
    found = (_left_out(clean), _assumed_names(clean), _misnamed(clean) or _nearly_blind(clean))
    return [finding for finding in found if finding]


def _left_out(clean: wb.Records) -> str | None:
    unscored = Counter(map(clean.task.class_name, clean.ragged("unscored").values))
    if not unscored:
        return None
    total = unscored.total() + len(clean.ragged("objects").values)
    counts = tools.abridge((f"{name} ({count})" for name, count in unscored.most_common()), 40)
    return (
        f"{unscored.total()} of {total} objects are left out of the scores, because the model has "
        f"no class of their name: {counts}. Pair classes on the model with `class_map`."
    )


def _assumed_names(clean: wb.Records) -> str | None:
    task, used = clean.task, np.unique(clean.ragged("objects").values)
    if task.dataset.classes or not task.model.classes or not len(used):
        return None
    order = tools.abridge((f"{index} is {task.class_name(index)}" for index in used), 4)
    return f"The dataset names no classes. Assumed: {order}. Give its `classes` to be sure."


def _misnamed(clean: wb.Records) -> str | None:
    located, misnamed = clean["located"].sum(), clean["misnamed"].sum()
    if located < _ENOUGH_OBJECTS or misnamed <= _MOST_MISNAMED * located:
        return None
    return (
        f"The model gives the wrong class to {misnamed} of the {located} objects that it finds. "
        "Check the order of its `classes`: some lists start with a background class, and COCO's "
        "has 80 names or 91."
    )


def _nearly_blind(clean: wb.Records) -> str | None:
    if not len(clean.ragged("objects").values):
        return None
    if MeanAveragePrecision50().score(clean, np.ones((1, len(clean)))) >= _LOW_MAP50:
        return None
    return (
        f"The clean mAP50 is under {_LOW_MAP50}. Check that boxes are x1, y1, x2, y2 in the pixels "
        "of the model's input, and check its `classes`, `color` and `scale`."
    )
