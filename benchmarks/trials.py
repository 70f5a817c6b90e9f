"""Made-up runs whose every record is a real one, for simulating the gates."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from washboard.registry import Registry
from washboard.scoring.scorer import Scorer
from washboard.store import StoredRun

REGISTRY = Registry([])
# What turns a record of each task into that of a wholly wrong answer.
SPOILERS = {"prediction": 1000.0, "rank": 99, "matched": 0, "hits": 0}


class Pool:
    """The records of a baseline, of another model, and of a model that is always wrong."""

    def __init__(self, baseline: Path, other: Path) -> None:
        self.run = StoredRun.open(baseline)
        first, second = self.run._records, StoredRun.open(other)._records
        self.fields = {
            name: pa.concat_arrays([column, second.fields[name], _spoiled(name, column)])
            for name, column in first.fields.items()
        }
        self.baseline, self.other = first.rows, second.rows + first.rows.size
        self.wrong = first.rows + 2 * first.rows.size

    def made_of(self, rows: np.ndarray, model: str, **changes: object) -> StoredRun:
        """A run with these (conditions, samples) records, under the default gates."""
        samples = [str(index) for index in range(rows.shape[1])]
        keys = {"samples": samples, "sample_keys": samples, "model_outline": model, "gates": []}
        manifest = self.run.manifest.model_copy(update=keys | {"groups": None} | changes)
        records = replace(self.run._records, fields=self.fields, rows=rows)
        return replace(self.run, manifest=manifest, _loaded=records)

    def scorer(self, baseline: np.ndarray, rows: np.ndarray, **changes: object) -> Scorer:
        old, new = self.made_of(baseline, "old", **changes), self.made_of(rows, "new", **changes)
        return Scorer.of(new, REGISTRY, old)


def _spoiled(name: str, column: pa.Array) -> pa.Array:
    if name not in SPOILERS:
        return column
    if pa.types.is_large_list(column.type):
        zeros = pc.multiply(column.values, pa.scalar(0, column.type.value_type))
        return pa.LargeListArray.from_arrays(column.offsets, zeros, column.type)
    return pa.array(np.full(len(column), SPOILERS[name]), column.type)
