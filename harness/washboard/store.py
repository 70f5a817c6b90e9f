"""Runs on disk: a folder of Parquet parts with a manifest, or one baseline file."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias

import cachetools
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from washboard.api.records import Ragged
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.manifest import PACKED_FORMAT, Manifest
from washboard.parts import in_batches, note, read_sealed
from washboard.shelf import Shelf
from washboard.tools.files import readable, write_file

Columns: TypeAlias = dict[str, Array | Ragged]

MANIFEST = "run.json"
RECORDS = "records"
BASELINE = "compared_with.parquet"
MEASURE = "measure."
"""The prefix of the columns that hold `Scene.measures`."""
AGAINST_CLEAN = "against_clean."
"""The prefix of the columns that compare a prediction with the one on the clean image."""
PROBE = "probe."
"""The prefix of the columns that a probe adds."""
BRIGHTNESS = "sample.brightness"
PACKED = "packed"
"""The column of a packed baseline in whose first row under a condition is what `Task.pack` gave."""
_PLACE = ("sample", "condition", "position", "sample_key", "condition_key")
_BYTES_IN_MEMORY = 128 * 2**20
_ROWS_AT_ONCE = 8192


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_file(folder / MANIFEST, manifest.model_dump_json())


def as_numbers(keys: Sequence[str]) -> Array:
    """Keys as the records hold them."""
    return np.frombuffer(bytes.fromhex("".join(keys)), ">i8").astype(np.int64)


def keyer(manifest: Manifest) -> Callable[[dict[str, Any]], dict[str, Any]]:
    """A function that adds the keys of its sample and its condition to a row."""
    ids = [condition.id for condition in manifest.conditions]
    conditions = dict(zip(ids, as_numbers(manifest.condition_keys).tolist(), strict=True))
    samples = dict(zip(manifest.samples, as_numbers(manifest.record_keys).tolist(), strict=True))

    def keyed(row: dict[str, Any]) -> dict[str, Any]:
        keys = {"sample_key": samples[row["sample"]], "condition_key": conditions[row["condition"]]}
        return row | keys

    return keyed


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A run's folder or a baseline file, opened for reading."""

    path: Path
    manifest: Manifest
    parts: Sequence[Path]
    packed: bool = False
    """Whether it is a baseline that holds only what its own metrics need."""
    _loaded: "tuple[_Records, Array] | None" = field(default=None, repr=False)

    @classmethod
    def open(cls, path: Path) -> Self:
        if path.is_file() and path.suffix in {".json", ".html"}:
            path = path.parent
        if not path.is_file() and not (path / MANIFEST).is_file():
            raise InputError(f"{path} is not a run's folder or a baseline file. Check the path.")
        with readable(path):
            if path.is_file():
                keys = note(read_sealed(path, seal_required=False), "washboard")
            else:
                keys = json.loads((path / MANIFEST).read_bytes())
            if keys["format"] > PACKED_FORMAT:
                raise InputError(
                    f"{path} has format {keys['format']}, not {PACKED_FORMAT}. Upgrade Washboard."
                )
            packed = keys["format"] == PACKED_FORMAT
            manifest = Manifest.model_validate(keys["manifest"] if packed else keys)
        return cls(path, manifest, [path], packed) if path.is_file() else cls.of(path, manifest)

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> Self:
        """Those of a folder's records that this manifest names."""
        return cls(folder, manifest, sorted(folder.glob(f"{RECORDS}/*.parquet")))

    @property
    def rows(self) -> Array:
        """(conditions, samples): each record's row under its condition, or -1 if there is none."""
        return self._loaded[1] if self._loaded else self._records.rows

    @property
    def complete(self) -> bool:
        return bool((self.rows >= 0).all())

    @cached_property
    def finished(self) -> Array:
        """The positions of the samples that have a record under every condition."""
        return np.flatnonzero((self.rows >= 0).all(axis=0))

    @property
    def versions(self) -> list[dict[str, str]]:
        """Each set of library versions that made some of the records."""
        return self._records.versions

    @property
    def is_large(self) -> bool:
        """Whether its records are too many to be kept in memory."""
        return self._records.shelf.size > _BYTES_IN_MEMORY

    @cached_property
    def metadata(self) -> dict[str, list[Any]]:
        """Each column's value for each sample, with the clean frame's `brightness`."""
        columns, clean = dict(self.manifest.metadata), self.table(0)
        if BRIGHTNESS in clean.column_names:
            columns.setdefault("brightness", clean[BRIGHTNESS].to_pylist())
        return columns

    def table(self, condition: int) -> pa.Table:
        """One condition's records as they are stored, with a row for each sample."""
        rows = self.rows[condition]
        table = self._records.shelf.table(self.manifest.conditions[condition].id)
        return table.take(pa.array(rows, mask=rows < 0))

    def columns(
        self, condition: int, positions: Array | None = None, task: Task | None = None
    ) -> Columns:
        """One condition's records for these samples, or else for the finished ones.

        A packed baseline needs its `task` to give more than its measures.
        """
        rows = self.rows[condition, self.finished if positions is None else positions]
        condition_id = self.manifest.conditions[condition].id
        whole = self._records.columns(condition_id, task)
        if np.array_equal(rows, np.arange(self._records.counts[condition_id])):
            return whole
        return {name: column[rows] for name, column in whole.items()}

    def narrowed(self, samples: Sequence[str], conditions: Sequence[str]) -> Self:
        """The run on those of these samples and conditions that it has, in the order given."""
        manifest = self.manifest
        positions = _indexes(samples, manifest.samples)
        indexes = _indexes(conditions, [condition.id for condition in manifest.conditions])
        loaded = self._records, self.rows[np.ix_(indexes, positions)]
        return replace(self, manifest=manifest.narrowed(positions, indexes), _loaded=loaded)

    def with_manifest(self, manifest: Manifest) -> Self:
        """The same samples and conditions with other gates or metrics, and no second reading."""
        return replace(self, manifest=manifest, _loaded=(self._records, self.rows))

    @cached_property
    def _records(self) -> "_Records":
        return self._loaded[0] if self._loaded else _Records(self.manifest, self.parts)


class _Records:
    """The records that a manifest names, by condition. A folder may also hold earlier plans'."""

    def __init__(self, manifest: Manifest, parts: Sequence[Path]) -> None:
        self._manifest = manifest
        self._ids = [condition.id for condition in manifest.conditions]
        self._keys = _Keys(manifest.condition_keys), _Keys(manifest.record_keys)
        self._recent = cachetools.LRUCache[Any, Columns](_BYTES_IN_MEMORY, _size_of)
        self._lock = threading.Lock()
        self.shelf = Shelf()
        self.rows = np.full((len(self._ids), len(manifest.samples)), -1, np.int32)
        self.counts = dict.fromkeys(self._ids, 0)
        self.versions: list[dict[str, str]] = []
        for batch in in_batches(table for part in parts for table in self._read(part)):
            self._shelve(batch)

    @cachetools.cachedmethod(
        lambda self: self._recent,
        key=lambda self, condition, task: (condition, task is None),
        lock=lambda self: self._lock,
    )
    def columns(self, condition: str, task: Task | None) -> Columns:
        """All the rows of one condition."""
        table, columns = self.shelf.table(condition), Columns()
        for name, stored in zip(table.column_names, table.columns, strict=True):
            if name == BRIGHTNESS or stored.null_count == len(stored):
                continue
            if not name.endswith(PACKED) or not pa.types.is_binary(stored.type):
                columns[name] = _as_array(stored.chunk(0))
            elif task:
                unpacked, prefix = task.unpack(stored[0].as_py()), name.removesuffix(PACKED)
                columns |= {prefix + key: column for key, column in unpacked.columns.items()}
        return columns

    def _read(self, part: Path) -> Iterator[pa.Table]:
        """The rows that the manifest names, with the index of their `condition` and `position`."""
        manifest = self._manifest
        with readable(part):
            conditions, positions = self._places(part)
            named = (conditions >= 0) & (positions >= 0)
            if not named.any():
                return
            file = read_sealed(part, seal_required=manifest.format > 1)
            made_with = note(file, "versions") if manifest.record_keys else manifest.versions
            if made_with not in self.versions:
                self.versions.append(made_with)
            names = [name for name in file.schema_arrow.names if name not in _PLACE]
            start = 0
            for batch in file.iter_batches(_ROWS_AT_ONCE, columns=names):
                rows = slice(start, start + len(batch))
                table = pa.table(batch).append_column("condition", [conditions[rows]])
                table = table.append_column("position", [positions[rows]])
                yield table if named[rows].all() else table.filter(named[rows])
                start = rows.stop

    def _places(self, part: Path) -> tuple[Array, Array]:
        """Each row's condition and position in the manifest, or -1."""
        if self._manifest.record_keys:
            keys = pq.ParquetFile(part).read(["condition_key", "sample_key"])
            conditions, samples = self._keys
            return conditions.find(keys["condition_key"]), samples.find(keys["sample_key"])
        table = pq.ParquetFile(part, read_dictionary=["condition"]).read(["condition", "position"])
        indexes = pc.index_in(table["condition"], pa.array(self._ids)).fill_null(-1)
        return indexes.to_numpy(), table["position"].to_numpy()

    def _shelve(self, batch: pa.Table) -> None:
        conditions, positions = batch["condition"].to_numpy(), batch["position"].to_numpy()
        fields = batch.drop_columns(["condition", "position"])
        order = np.argsort(conditions, kind="stable")
        present, starts = np.unique(conditions[order], return_index=True)
        for index, rows in zip(present, np.split(order, starts)[1:], strict=True):
            name = self._ids[index]
            self.rows[index, positions[rows]] = self.counts[name] + np.arange(len(rows))
            self.counts[name] += len(rows)
            self.shelf.add(name, fields.take(rows))


class _Keys:
    """Finds stored keys in a manifest's list."""

    def __init__(self, keys: Sequence[str]) -> None:
        numbers = as_numbers(keys)
        self.order = np.argsort(numbers)
        self.sorted = numbers[self.order]

    def find(self, column: pa.ChunkedArray) -> Array:
        stored = column.to_numpy()
        nearest = np.searchsorted(self.sorted, stored).clip(max=len(self.sorted) - 1)
        return np.where(self.sorted[nearest] == stored, self.order[nearest], -1)


def _as_array(column: pa.Array) -> Array | Ragged:
    if not (pa.types.is_list(column.type) or pa.types.is_large_list(column.type)):
        return column.to_numpy(zero_copy_only=False)
    lengths = np.diff(column.offsets.to_numpy()).astype(np.intp)
    return Ragged(column.flatten().to_numpy(zero_copy_only=False), lengths)


def _size_of(columns: Columns) -> int:
    arrays = (
        column.values if isinstance(column, Ragged) else column for column in columns.values()
    )
    return sum(array.nbytes for array in arrays)


def _indexes(wanted: Sequence[str], known: Sequence[str]) -> list[int]:
    index = {name: place for place, name in enumerate(known)}
    return [index[name] for name in wanted if name in index]
