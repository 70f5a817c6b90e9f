"""The training and validation samples, and the proof that no test image is among them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

import washboard as wb
from washboard import tools

_BLOCKS, _HELD_OUT = 30, (4, 14, 24)
_FEWEST = 10


@dataclass(frozen=True)
class Splits:
    training: wb.Plan
    validation: wb.Plan
    notes: list[str]


def read_splits(test: wb.Plan, threads: int) -> Splits:
    """What the suite's `train` section names."""
    suite, notes = test.suite, []
    keys = suite.sections.get("train")
    if keys is None:
        raise wb.InputError(
            f"{suite.place} has no `train` section. Add `train: {{dataset: ...}}` with "
            "other images than those of `dataset`, which stays the test set."
        )
    training = _labelled(test.other(keys.dataset))
    if keys.validation:
        validation = _labelled(test.other(keys.validation))
    else:
        training, validation = hold_out(training)
    tested, learnt, checked = (
        _pictures(plan, threads) for plan in (test.whole(), training, validation)
    )
    for name, plan, pictures in (
        ("training", training, learnt),
        ("validation", validation, checked),
    ):
        if shared := sorted(pictures.keys() & tested.keys(), key=tested.__getitem__):
            raise wb.InputError(
                f"{plan.suite.dataset.place}: {len(shared):,} of the test images are also in the "
                f"{name} set, so the test would flatter the model. For one, the test's "
                f"{tested[shared[0]]} is {pictures[shared[0]]} there. Keep each in one set."
            )
    if count := len(learnt.keys() & checked.keys()):
        notes.append(f"{count:,} validation images are also trained on, which flatters the curves.")
    return Splits(training, validation, notes)


def hold_out(plan: wb.Plan) -> tuple[wb.Plan, wb.Plan]:
    """Set a tenth aside in three stretches, since neighbouring frames are nearly the same."""
    if (count := len(plan.samples)) < _FEWEST:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: {count} samples are too few to hold some out. "
            "Add more, or give `train.validation`."
        )
    positions = np.arange(count)
    if not plan.sequence and isinstance(plan.samples[0].label, str | int):
        held = positions % 10 == 4  # a stretch of images sorted by class would be a whole class
    else:
        length = max(1, round(count / _BLOCKS))
        starts = [block * count // _BLOCKS for block in _HELD_OUT]
        held = np.isin(positions, np.add.outer(starts, np.arange(length)))
    return plan.take(positions[~held].tolist()), plan.take(positions[held].tolist())


def _labelled(plan: wb.Plan) -> wb.Plan:
    if not plan.labelled:
        raise wb.InputError(f"{plan.suite.dataset.place}: training needs labels. Add them.")
    return plan


def _pictures(plan: wb.Plan, threads: int) -> dict[str, str]:
    """Ids by the hash of their pixels, so that a renamed or converted copy is found too."""

    def hashed(position: int) -> Iterator[tuple[int, str]]:
        yield position, plan.picture_digest(position)

    found = sorted(tools.in_parallel(hashed, range(len(plan.samples)), threads))
    return {picture: plan.ids[position] for position, picture in found}
