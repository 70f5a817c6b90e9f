"""The samples that a training learns from, and those that judge it."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

import washboard as wb
from washboard_plugins.train.overlap import check_overlap

_SHARE = 0.1
_BLOCKS, _HELD_BLOCKS = 30, (4, 14, 24)
_FEWEST = 10


@dataclass(frozen=True)
class Splits:
    training: wb.Plan
    unlabelled: wb.Plan | None
    """Further frames to learn from."""
    validation: wb.Plan
    notes: list[str] = field(default_factory=list)

    @property
    def learnt(self) -> list[wb.Plan]:
        return [self.training, self.unlabelled] if self.unlabelled else [self.training]

    def counts(self) -> dict[str, int]:
        return {
            "training": sum(len(plan.samples) for plan in self.learnt),
            "unlabelled": sum(len(plan.samples) for plan in self.learnt if not plan.labelled),
            "validation": len(self.validation.samples),
        }


def read_splits(test: wb.Plan, threads: int) -> Splits:
    """Read what the suite's `train` section names, and check it against the test set."""
    keys = test.suite.sections.get("train")
    if keys is None:
        raise wb.InputError(
            f"{test.suite.place} has no `train` section. Add `train: {{dataset: ...}}` with "
            "other images than those of `dataset`, which stays the test set."
        )
    training = test.other(keys.dataset)
    if keys.validation:
        validation = test.other(keys.validation)
    else:
        training, validation = hold_out(training)
    unlabelled = _without_labels(test.other(keys.unlabelled)) if keys.unlabelled else None
    splits = Splits(training, unlabelled, validation)
    return replace(splits, notes=check_overlap(test, validation, splits.learnt, threads))


def hold_out(plan: wb.Plan) -> tuple[wb.Plan, wb.Plan]:
    """Set about a tenth of the samples aside, and keep those that resemble each other together."""
    count = len(plan.samples)
    if count < _FEWEST:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: {count} samples are too few to hold some out. "
            "Add more, or give `train.validation`."
        )
    positions = np.arange(count)
    groups = [str(sample.group) for sample in plan.samples]
    if len(set(groups)) > 1:
        held = np.isin(groups, _held_groups(Counter(groups)))
    elif not plan.sequence and isinstance(plan.samples[0].label, str | int):
        held = positions % 10 == 4  # a stretch of images sorted by class would be a whole class
    else:
        length = max(1, round(count / _BLOCKS))
        starts = [block * count // _BLOCKS for block in _HELD_BLOCKS]
        held = np.isin(positions, np.add.outer(starts, np.arange(length)))
    return plan.take(positions[~held].tolist()), plan.take(positions[held].tolist())


def _without_labels(plan: wb.Plan) -> wb.Plan:
    """Any labels that such frames have may number their classes otherwise, so none is used."""
    return replace(plan, samples=[replace(sample, label=None) for sample in plan.samples])


def _held_groups(sizes: Counter[str]) -> list[str]:
    """Groups in a fixed random order, each taken if it brings the total nearer to the share."""
    held, missing = [], _SHARE * sizes.total()
    for group in np.random.default_rng(0).permutation(sorted(sizes)).tolist():
        if sizes[group] < 2 * missing:
            held.append(group)
            missing -= sizes[group]
    return held or [min(sizes, key=sizes.__getitem__)]
