"""Early stopping: the order in which samples are drawn, and when a gate may be judged on a part.

A gate is looked at only when the number of samples has doubled, and each look spends a share of
the error rate. The shares add up to no more than the whole, however many looks are taken.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric
from washboard.arrays import Array
from washboard.manifest import Manifest
from washboard.results import GateResult, Status
from washboard.scoring.bounds import allowance
from washboard.scoring.cells import Cells
from washboard.scoring.resampled import Resampled
from washboard.scoring.scorer import Scorer
from washboard.store import StoredRun

_FIRST_LOOK = 25
_LAST_SHARE = 0.7  # a later look would save too little to be worth its share of the error rate
_FALSE_PASS, _FALSE_FAILURE = 0.05, 0.01
_FIRST_PASS, _FIRST_TIGHT_PASS = 200, 400


def draws(manifest: Manifest) -> list[Array]:
    """The positions of the samples that each look rests on. The last look has them all."""
    count = len(manifest.samples)
    units = np.arange(count)
    if manifest.early_stop == "clips":
        clips = [group or "" for group in manifest.groups or [None] * count]
        units = np.unique(clips, return_inverse=True)[1]
    turns = np.random.default_rng(manifest.seed).permutation(units.max() + 1)[units]
    in_order = np.sort(turns)
    looks: list[Array] = []
    size = _FIRST_LOOK
    while size <= count:
        positions = np.flatnonzero(turns <= in_order[size - 1])
        if len(positions) > _LAST_SHARE * count:
            break
        looks.append(positions)
        size = 2 * len(positions)
    return [*looks, np.arange(count)]


def next_cells(run: StoredRun, judged: Iterable[GateResult] = ()) -> Array:
    """(conditions, samples): the records that the run still needs before it is judged again.

    Those are all of `clean`, the first look at every condition, and a further look for each gate
    that is not settled. One failure settles the run.
    """
    looks, manifest, judged = draws(run.manifest), run.manifest, list(judged)
    index = {condition.id: row for row, condition in enumerate(manifest.conditions)}
    recorded = run.rows >= 0
    wanted = np.zeros_like(recorded)
    wanted[index[CLEAN]] = wanted[:, looks[0]] = True
    if not any(result.status == "failed" for result in judged):
        taken = _looks_taken(recorded, looks)
        for result in judged:
            if not result.settled:
                names = manifest.scenarios[result.target] if result.is_scenario else [result.target]
                rows = [index[name] for name in names]
                if taken[rows].min() == len(looks):  # a summary waits for the whole run
                    return ~recorded
                wanted[np.ix_(rows, looks[taken[rows].min()])] = True
    return wanted & ~recorded


def _looks_taken(recorded: Array, looks: Sequence[Array]) -> Array:
    """For each condition, how many looks it has every record for."""
    return np.sum([recorded[:, positions].all(axis=1) for positions in looks], axis=0)


@dataclass(frozen=True, eq=False)
class Look:
    """A run's records of the samples drawn so far."""

    scorer: Scorer
    share: float = 1
    """Of all the samples."""
    looks: int = 1
    """How many looks the run may take."""

    @property
    def final(self) -> bool:
        return self.share == 1

    def on_samples(self) -> str:
        """The words that a message adds for a figure which rests on a part of the samples."""
        return "" if self.final else f" on {len(self.scorer.cells):,} drawn samples"

    def largest_change(self, metric: Metric, conditions: Iterable[str]) -> float:
        """How much one sample's score might change. For an error, it is the largest one seen."""
        if metric.unit == "%":
            return 100
        scores = [self.scorer.sheet(metric, name).per_sample for name in conditions]
        return float(np.abs(np.nan_to_num(scores)).max())

    def fails(self, excess: Resampled, tests: int) -> bool:
        """Whether the whole data is beyond a limit, which these samples pass by `excess`."""
        return excess.p_positive() * tests * self.looks <= _FALSE_FAILURE

    def allowance(self, figure: Resampled, room: float, *, tight: bool) -> float:
        """How much worse a figure may be on the whole data. It could be worse by `room` at most.

        No error is spent on looks that are too small to pass. A `tight` limit needs larger ones.
        """
        first, drawn = _FIRST_TIGHT_PASS if tight else _FIRST_PASS, len(self.scorer.cells)
        if drawn < first or not figure.samples:
            return math.inf
        critical = figure.resampling.critical(_FALSE_PASS * first / (2 * drawn))
        by_clips = self.scorer.run.manifest.early_stop == "clips"
        independent = figure.resampling.count if by_clips else figure.samples
        # What has been drawn is known, so only the rest is uncertain.
        return allowance(figure.error, critical * math.sqrt(1 - self.share), independent, room)

    def status(self, excess: Resampled, allowed: float, tests: int) -> Status:
        """The verdict on a limit, or "inconclusive" if it needs more samples."""
        if self.fails(excess, tests):
            return "failed"
        return "passed" if excess.value + allowed <= 0 else "inconclusive"


@dataclass(frozen=True, eq=False)
class Looks:
    """Finds the latest look at some conditions. A complete run has only the final one."""

    scorer: Scorer
    _looks: dict[int, Look] = field(default_factory=dict, init=False)

    def latest(self, conditions: Iterable[str]) -> Look:
        if self._complete:
            return Look(self.scorer)
        number = min(self._taken[name] for name in conditions)
        if number not in self._looks:
            positions = self._draws[number - 1]
            present = {
                name: np.full(len(positions), taken >= number)
                for name, taken in self._taken.items()
            }
            scorer = replace(self.scorer, selection=Cells(self.scorer.run, positions, present))
            share = len(positions) / len(self._draws[-1])
            self._looks[number] = Look(scorer, share, len(self._draws))
        return self._looks[number]

    @cached_property
    def _complete(self) -> bool:
        return self.scorer.run.complete

    @cached_property
    def _draws(self) -> list[Array]:
        return draws(self.scorer.run.manifest)

    @cached_property
    def _taken(self) -> dict[str, int]:
        taken = _looks_taken(self.scorer.run.rows >= 0, self._draws)
        return {info.id: int(n) for info, n in zip(self.scorer.conditions, taken, strict=True)}
