"""Runs that exist only in memory, for scoring many thousands of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

import washboard as wb
from washboard.registry import Registry
from washboard.scoring.scorer import Scorer

REGISTRY = Registry([])


def take(records: wb.Records, samples: np.ndarray) -> wb.Records:
    """The records of some samples, which may be repeated."""
    columns: dict[str, Any] = {}
    for name, column in records.columns.items():
        if isinstance(column, wb.Ragged):
            starts, lengths = np.cumsum(column.lengths) - column.lengths, column.lengths[samples]
            shifts = np.repeat(starts[samples] - (np.cumsum(lengths) - lengths), lengths)
            columns[name] = wb.Ragged(column.values[shifts + np.arange(lengths.sum())], lengths)
        else:
            columns[name] = column[samples]
    return wb.Records(records.task, columns)


@dataclass
class MadeUpRun:
    """As much of a stored run as scoring reads. The first condition is `clean`."""

    records: Sequence[wb.Records]
    seed: int = 0
    sequence: bool = False
    groups: Sequence[str | None] | None = None
    metadata: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    complete: bool = True

    def __post_init__(self) -> None:
        count = len(self.records[0])
        ids = [wb.CLEAN, *(f"condition/{index}" for index in range(1, len(self.records)))]
        self.rows = np.zeros((len(ids), count), int)
        self.manifest = SimpleNamespace(
            conditions=[wb.ConditionInfo(id=name, name=name, factor=name) for name in ids],
            samples=list(map(str, range(count))),
            groups=self.groups,
            sequence=self.sequence,
            seed=self.seed,
            suite={},
            changed_samples=lambda other: [],
        )

    def columns(self, condition: int, positions: np.ndarray) -> Mapping[str, Any]:
        return take(self.records[condition], positions).columns

    def scorer(self, *metrics: wb.Metric, baseline: "MadeUpRun | None" = None) -> Scorer:
        other = baseline and baseline.scorer(*metrics)
        return Scorer(self, REGISTRY, self.records[0].task, metrics, other)
