"""Made-up runs whose every record is a real one, for simulating the gates."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from made_up_runs import REGISTRY, joined

import washboard as wb
from washboard.manifest import Manifest
from washboard.scoring.scorer import Scorer
from washboard.store import Columns, StoredRun

# What turns a record of each task into that of a wholly wrong answer.
SPOILERS = {"prediction": 1000.0, "rank": 99, "matched": 0, "hits": 0}


@dataclass
class DrawnRun:
    """As much of a stored run as the gates read. `rows` are those of each condition's `records`."""

    manifest: Manifest
    rows: np.ndarray
    records: Mapping[str, wb.Records]
    is_large: bool = False

    @property
    def complete(self) -> bool:
        return bool((self.rows >= 0).all())

    def columns(self, condition: int, positions: np.ndarray, task: wb.Task) -> Columns:
        records = self.records[self.manifest.conditions[condition].id]
        return records.take(self.rows[condition, positions]).columns


class Pool:
    """The records of a baseline, of another model, and of a model that is always wrong."""

    def __init__(self, baseline: Path, other: Path) -> None:
        self.run, second = StoredRun.open(baseline), StoredRun.open(other)
        self.records = {}
        for index, condition in enumerate(self.run.manifest.conditions):
            first = self.run.columns(index)
            sides = first, second.columns(index), _spoiled(first)
            self.records[condition.id] = joined(*(wb.Records(None, side) for side in sides))
        conditions, samples = self.run.rows.shape
        self.baseline = np.tile(np.arange(samples), (conditions, 1))
        self.other, self.wrong = self.baseline + samples, self.baseline + 2 * samples

    def made_of(self, rows: np.ndarray, model: str, **changes: object) -> DrawnRun:
        """A run with these (conditions, samples) records, under the default gates."""
        samples = [str(index) for index in range(rows.shape[1])]
        keys = {"samples": samples, "sample_keys": samples, "model_outline": model, "gates": []}
        manifest = self.run.manifest.model_copy(update=keys | {"groups": None} | changes)
        return DrawnRun(manifest, rows, self.records)

    def scorer(self, baseline: np.ndarray, rows: np.ndarray, **changes: object) -> Scorer:
        old, new = self.made_of(baseline, "old", **changes), self.made_of(rows, "new", **changes)
        return Scorer.of(new, REGISTRY, old)


def _spoiled(columns: Columns) -> Columns:
    spoiled = dict(columns)
    for name in SPOILERS.keys() & columns.keys():
        column = columns[name]
        if isinstance(column, wb.Ragged):
            spoiled[name] = wb.Ragged(np.full_like(column.values, SPOILERS[name]), column.lengths)
        else:
            spoiled[name] = np.full_like(column, SPOILERS[name])
    return spoiled
