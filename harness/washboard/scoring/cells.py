"""Which of a run's records are scored: a cell is one sample under one condition."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from washboard.api.records import Ragged, Records
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.store import AGAINST_CLEAN, MEASURE, PROBE, StoredRun

_PREFIXES = (AGAINST_CLEAN, MEASURE, PROBE, "")


@dataclass(frozen=True, eq=False)
class Cells:
    """Some samples of a run, and those of them that count under each condition."""

    run: StoredRun
    positions: Array
    """Each sample's position in the run."""
    present: Mapping[str, Array]
    """For each condition, whether each sample counts."""
    _last: threading.local = field(default_factory=threading.local, init=False)
    """The `condition` that each thread last read, and its `records` by prefix."""

    @classmethod
    def of(cls, run: StoredRun) -> Self:
        """Every record that the run has."""
        recorded = run.rows >= 0
        positions = np.flatnonzero(recorded.any(axis=0))
        ids = [condition.id for condition in run.manifest.conditions]
        return cls(run, positions, dict(zip(ids, recorded[:, positions], strict=True)))

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def ids(self) -> list[str]:
        return [self.run.manifest.samples[position] for position in self.positions]

    def samples(self, condition: str) -> Array:
        """The indices of the samples that count under a condition."""
        return np.flatnonzero(self.present[condition])

    def spread(self, condition: str, values: Array) -> Array:
        """One value for each of a condition's records, as one for each sample; NaN for the rest."""
        every = np.full(len(self), np.nan)
        every[self.present[condition]] = values
        return every

    def records(self, condition: str, task: Task, *, labelled: bool) -> Records:
        """The predictions against the labels, or else against the clean predictions."""
        return self.prefixed(condition, task, "" if labelled else AGAINST_CLEAN)

    def prefixed(self, condition: str, task: Task, prefix: str) -> Records:
        """The columns with a prefix. Each metric gets the same object, so that they share work."""
        if getattr(self._last, "condition", None) != condition:
            self._last.records, self._last.condition = self._read(condition, task), condition
        return self._last.records[prefix]

    def _read(self, condition: str, task: Task) -> dict[str, Records]:
        positions = self.positions[self.present[condition]]
        ids = [info.id for info in self.run.manifest.conditions]
        stored = self.run.columns(ids.index(condition), positions, task) if len(positions) else {}
        kinds: dict[str, dict[str, Array | Ragged]] = {prefix: {} for prefix in _PREFIXES}
        for name, column in stored.items():
            prefix = next(prefix for prefix in _PREFIXES if name.startswith(prefix))
            kinds[prefix][name.removeprefix(prefix)] = column
        return {prefix: Records(task, columns) for prefix, columns in kinds.items()}

    def take(self, samples: Array) -> "Cells":
        present = {condition: counts[samples] for condition, counts in self.present.items()}
        return Cells(self.run, self.positions[samples], present)

    def found_in(self, other: StoredRun) -> "Cells":
        """Another run's records of these cells, matched by the ids of samples and conditions."""
        place = {name: position for position, name in enumerate(other.manifest.samples)}
        place |= dict.fromkeys(self.run.manifest.changed_samples(other.manifest), -1)
        positions = np.array([place.get(name, -1) for name in self.ids], np.intp)
        ids = [condition.id for condition in other.manifest.conditions]
        recorded = dict(zip(ids, (other.rows[:, positions] >= 0) & (positions >= 0), strict=True))
        present = {
            condition: counts & recorded.get(condition, False)
            for condition, counts in self.present.items()
        }
        return Cells(other, positions, present)

    def shared_with(self, found: "Cells") -> "Cells":
        """Those of these cells that `found_in` found."""
        same = all(np.array_equal(found.present[key], ours) for key, ours in self.present.items())
        return self if same else replace(self, present=found.present)
