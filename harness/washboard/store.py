"""Runs on disk: a folder of Parquet parts with a manifest, or one baseline file."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from washboard.api.records import Ragged
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.manifest import FORMAT, Manifest
from washboard.parts import note, read_sealed, write_sealed
from washboard.tools.files import readable, write_file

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
_PLACE = ("sample", "condition", "position", "sample_key", "condition_key")
_NOT_IN_A_BASELINE = {
    "gates",
    "allow_inconclusive",
    "early_stop",
    "baseline_name",
    "published_baseline",
    "condition_keys",
    "record_keys",
    "evaluations",
}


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
class _Records:
    """The records that a manifest names. A folder may hold others, from earlier plans."""

    fields: dict[str, pa.Array]
    rows: Array
    versions: list[dict[str, str]]


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A run's folder or a baseline file, opened for reading."""

    path: Path
    manifest: Manifest
    parts: Sequence[Path]
    _loaded: _Records | None = field(default=None, repr=False)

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
            if (version := keys["format"]) > FORMAT:
                raise InputError(f"{path} has format {version}, not {FORMAT}. Upgrade Washboard.")
            manifest = Manifest.model_validate(keys)
        return cls(path, manifest, [path]) if path.is_file() else cls.of(path, manifest)

    @classmethod
    def of(cls, folder: Path, manifest: Manifest) -> Self:
        """Those of a folder's records that this manifest names."""
        return cls(folder, manifest, sorted(folder.glob(f"{RECORDS}/*.parquet")))

    @property
    def rows(self) -> Array:
        """(conditions, samples): each record's row, or -1 if it is not there yet."""
        return self._records.rows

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

    @cached_property
    def metadata(self) -> dict[str, list[Any]]:
        """Each column's value for each sample, with the clean frame's `brightness`."""
        columns = dict(self.manifest.metadata)
        if (grey := self._records.fields.get(BRIGHTNESS)) is not None:
            clean = pa.array(self.rows[0], mask=self.rows[0] < 0)
            columns.setdefault("brightness", grey.take(clean).to_pylist())
        return columns

    def columns(self, condition: int, positions: Array | None = None) -> dict[str, Array | Ragged]:
        """One condition's records for these samples, or else for the finished ones."""
        rows = self.rows[condition, self.finished if positions is None else positions]
        columns: dict[str, Array | Ragged] = {}
        for name, whole in self._records.fields.items():
            column = whole.take(rows)
            if name == BRIGHTNESS or column.null_count == len(column):
                continue
            if pa.types.is_large_list(column.type):
                values = column.flatten().to_numpy(zero_copy_only=False)
                columns[name] = Ragged(values, np.diff(column.offsets.to_numpy()))
            else:
                columns[name] = column.to_numpy(zero_copy_only=False)
        return columns

    def narrowed(self, samples: Sequence[str], conditions: Sequence[str]) -> Self:
        """The run on those of these samples and conditions that it has, in the order given."""
        manifest = self.manifest
        positions = _indexes(samples, manifest.samples)
        indexes = _indexes(conditions, [condition.id for condition in manifest.conditions])
        records = replace(self._records, rows=self.rows[np.ix_(indexes, positions)])
        return replace(self, manifest=manifest.narrowed(positions, indexes), _loaded=records)

    def with_manifest(self, manifest: Manifest) -> Self:
        """The same samples and conditions with other gates or metrics, and no second reading."""
        return replace(self, manifest=manifest, _loaded=self._records)

    def save_as_baseline(self, file: Path) -> None:
        """One file with the records, the columns that are sliced and no local path.

        The same run gives the same bytes.
        """
        conditions = [c.model_copy(update={"options": {}}) for c in self.manifest.conditions]
        slices = self.manifest.suite.get("slices", [])
        sliced = {entry["column"] for entry in slices}
        portable = {
            "suite": {"slices": slices} if slices else {},
            "conditions": conditions,
            "metadata": {name: column for name, column in self.metadata.items() if name in sliced},
        }
        keys = self.manifest.model_dump(exclude=_NOT_IN_A_BASELINE) | portable
        ids = pa.array([condition.id for condition in conditions])
        count, fields = len(self.manifest.samples), self._records.fields
        columns = {
            "position": np.tile(np.arange(count), len(ids)),
            "condition": ids.take(np.repeat(np.arange(len(ids)), count)),
        }
        for name in sorted(fields.keys() - {BRIGHTNESS}):
            columns[name] = fields[name].take(self.rows.ravel())
        manifest = Manifest.model_validate(keys).model_dump_json()
        write_sealed(file, pa.table(columns), {"washboard": manifest})

    @cached_property
    def _records(self) -> _Records:
        if self._loaded is not None:
            return self._loaded
        manifest = self.manifest
        rows = np.full((len(manifest.conditions), len(manifest.samples)), -1, np.int32)
        tables, versions, count = [], [], 0
        for part in self.parts:
            with readable(part):
                conditions, positions = self._places(part)
                named = (conditions >= 0) & (positions >= 0)
                if not named.any():
                    continue
                file = read_sealed(part, seal_required=manifest.format > 1)
                table = file.read([n for n in file.schema_arrow.names if n not in _PLACE])
                made_with = note(file, "versions") if manifest.record_keys else manifest.versions
                rows[conditions[named], positions[named]] = count + np.arange(named.sum())
            tables.append(table if named.all() else table.filter(named))
            count += int(named.sum())
            if made_with not in versions:
                versions.append(made_with)
        return _Records(_fields(tables), rows, versions)

    def _places(self, part: Path) -> tuple[Array, Array]:
        """Each row's condition and position in the manifest, or -1."""
        if self.manifest.record_keys:
            keys = pq.ParquetFile(part).read(["condition_key", "sample_key"])
            conditions, samples = self._keys
            return conditions.find(keys["condition_key"]), samples.find(keys["sample_key"])
        table = pq.ParquetFile(part, read_dictionary=["condition"]).read(["condition", "position"])
        ids = pa.array([condition.id for condition in self.manifest.conditions])
        conditions = pc.index_in(table["condition"], ids).fill_null(-1).to_numpy()
        return conditions, table["position"].to_numpy()

    @cached_property
    def _keys(self) -> tuple["_Keys", "_Keys"]:
        return _Keys(self.manifest.condition_keys), _Keys(self.manifest.record_keys)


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


def _fields(tables: Sequence[pa.Table]) -> dict[str, pa.Array]:
    if not tables:
        return {}
    table, fields = pa.concat_tables(tables, promote_options="permissive"), {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_list(column.type):
            column = column.cast(pa.large_list(column.type.value_type))
        fields[name] = column.combine_chunks()
    return fields


def _indexes(wanted: Sequence[str], known: Sequence[str]) -> list[int]:
    index = {name: at for at, name in enumerate(known)}
    return [index[name] for name in wanted if name in index]
