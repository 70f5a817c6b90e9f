"""What is kept of each sample under each condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from washboard.arrays import Array

Record: TypeAlias = Mapping[str, Any]
"""Numbers and one-dimensional arrays, with the same names and types for every sample."""


@dataclass(frozen=True)
class Ragged:
    """One array per sample, end to end."""

    values: Array
    lengths: Array

    @property
    def owners(self) -> Array:
        """The sample that each value belongs to."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    def __getitem__(self, samples: Array) -> "Ragged":
        """The arrays of the samples at these indices."""
        lengths = self.lengths[samples]
        shifts = self.lengths.cumsum()[samples] - lengths.cumsum()
        return Ragged(self.values[np.repeat(shifts, lengths) + np.arange(lengths.sum())], lengths)


@dataclass(frozen=True, eq=False)
class Records:
    """One condition's records, as columns, in the dataset's order."""

    task: Any
    """The task that wrote them, for its options and class names."""
    columns: Mapping[str, Array | Ragged]

    @classmethod
    def from_rows(cls, task: Any, rows: Sequence[Record]) -> Self:
        columns: dict[str, Array | Ragged] = {}
        for name in rows[0]:
            cells = [row[name] for row in rows]
            if np.ndim(cells[0]):
                columns[name] = Ragged(np.concatenate(cells), np.array([len(c) for c in cells]))
            else:
                columns[name] = np.array(cells)
        return cls(task, columns)

    def __len__(self) -> int:
        column = next(iter(self.columns.values()))
        return len(column.lengths if isinstance(column, Ragged) else column)

    def __getitem__(self, name: str) -> Array:
        """(N,) for a number, or (N, K) for arrays of one length."""
        column = self.columns[name]
        return column.values.reshape(len(self), -1) if isinstance(column, Ragged) else column

    def take(self, samples: Array) -> "Records":
        """The records of the samples at these indices."""
        return Records(self.task, {name: column[samples] for name, column in self.columns.items()})

    def ragged(self, name: str) -> Ragged:
        column = self.columns[name]
        assert isinstance(column, Ragged), f"'{name}' holds numbers, not arrays"
        return column
