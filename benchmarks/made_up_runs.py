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


def joined(*several: wb.Records) -> wb.Records:
    """One set of records after another."""
    columns: dict[str, Any] = {}
    for name, first in several[0].columns.items():
        parts = [records.columns[name] for records in several]
        if isinstance(first, wb.Ragged):
            values = np.concatenate([part.values for part in parts])
            columns[name] = wb.Ragged(values, np.concatenate([part.lengths for part in parts]))
        else:
            columns[name] = np.concatenate(parts)
    return wb.Records(several[0].task, columns)


@dataclass
class MadeUpRun:
    """As much of a stored run as scoring reads. The first condition is `clean`."""

    records: Sequence[wb.Records]
    seed: int = 0
    sequence: bool = False
    groups: Sequence[str | None] | None = None
    metadata: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    complete: bool = True
    is_large: bool = False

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
            has_one_layout=lambda condition: False,
        )

    def columns(self, condition: int, positions: np.ndarray, task: wb.Task) -> Mapping[str, Any]:
        return self.records[condition].take(positions).columns

    def scorer(self, *metrics: wb.Metric, baseline: "MadeUpRun | None" = None) -> Scorer:
        other = baseline and baseline.scorer(*metrics)
        return Scorer(self, REGISTRY, self.records[0].task, metrics, other)
