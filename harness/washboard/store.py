"""Runs on disk: a folder of Parquet parts with a manifest, or one baseline file."""

import json
import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pydantic import BaseModel, ConfigDict, ValidationError

from washboard.api.audit import ConditionInfo
from washboard.api.records import Ragged
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.suite.gates import Gate
from washboard.tools.files import replacing, write_file

FORMAT = 1
MANIFEST = "run.json"
RECORDS = "records"
BASELINE = "compared_with.parquet"
MEASURE = "measure."
"""The prefix of the columns that hold `Scene.measures`."""
AGAINST_CLEAN = "against_clean."
"""The prefix of the columns that compare a prediction with the one on the clean image."""
PROBE = "probe."
"""The prefix of the columns that a runner's probe adds."""
_KEYS = ("position", "condition")


class Fingerprints(BaseModel):
    """Content hashes; None for what could not be hashed."""

    model: str | None
    data: str | None
    conditions: str | None
    task: str | None
    plugins: str | None


class Manifest(BaseModel):
    """All that scoring needs besides the records."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: int = FORMAT
    name: str
    description: str = ""
    suite: dict[str, Any]
    task: dict[str, Any]
    metrics: list[dict[str, Any]]
    conditions: list[ConditionInfo]
    scenarios: dict[str, list[str]]
    against_clean: bool
    """Whether the records also compare each prediction with the clean one."""
    gates: list[Gate] | None = None
    """None if the run is not to be gated; empty for the defaults."""
    allow_inconclusive: bool = False
    early_stop: bool = False
    """Whether conditions were dropped once their gates were settled."""
    baseline_name: str | None = None
    """Set if the folder's copy of a baseline is in force."""
    published_baseline: str | None = None
    shard: tuple[int, int] | None = None
    seed: int
    samples: list[str]
    groups: list[str | None] | None
    sequence: bool
    fingerprints: Fingerprints
    plugin_files: str = ""
    """A hash of the suite's own plugin files, which a baseline should share."""
    versions: dict[str, str]
    device: str
    findings: list[str] = []
    replay: list[float] = []
    """The model's answers on a few clean samples, which a resumed run must give again."""


def write_manifest(folder: Path, manifest: Manifest) -> None:
    write_file(folder / MANIFEST, manifest.model_dump_json())


def write_part(folder: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    names = dict.fromkeys(name for row in rows for name in row)
    _add_part(folder, pa.table({name: [row.get(name) for row in rows] for name in names}))


def _add_part(folder: Path, table: pa.Table) -> None:
    with replacing(folder / RECORDS / f"{uuid.uuid4().hex}.parquet") as temporary:
        pq.write_table(table, temporary, compression="zstd")


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A run's folder or a baseline file, opened for reading."""

    path: Path
    manifest: Manifest
    parts: Sequence[Path]

    @classmethod
    def open(cls, path: Path) -> Self:
        if path.is_file() and path.suffix in {".json", ".html"}:
            path = path.parent
        if not path.is_file() and not (path / MANIFEST).is_file():
            raise InputError(f"{path} is not a run's folder or a baseline file. Check the path.")
        with readable(path):
            if path.is_file():
                text, parts = (pq.read_schema(path).metadata or {})[b"washboard"], [path]
            else:
                text, parts = (
                    (path / MANIFEST).read_bytes(),
                    sorted(path.glob(f"{RECORDS}/*.parquet")),
                )
            if (version := (keys := json.loads(text))["format"]) != FORMAT:
                raise InputError(f"{path} has format {version}, not {FORMAT}. Upgrade Washboard.")
            return cls(path, Manifest.model_validate(keys), parts)

    @cached_property
    def table(self) -> pa.Table:
        tables = []
        for part in self.parts:
            with readable(part):
                file = pq.ParquetFile(part, read_dictionary=["condition"])
                tables.append(file.read([n for n in file.schema_arrow.names if n != "sample"]))
        return pa.concat_tables(tables, promote_options="permissive").unify_dictionaries()

    @cached_property
    def rows(self) -> Array:
        """(conditions, samples): each record's row in `table`, or -1 if it is not there yet."""
        ids = pa.array([condition.id for condition in self.manifest.conditions])
        rows = np.full((len(ids), len(self.manifest.samples)), -1, np.int32)
        if self.parts:
            conditions = pc.index_in(self.table["condition"], ids).to_numpy()
            rows[conditions, self.table["position"].to_numpy()] = np.arange(len(self.table))
        return rows

    @property
    def complete(self) -> bool:
        return bool((self.rows >= 0).all())

    @cached_property
    def finished(self) -> Array:
        """The positions of the samples that have a record under every condition."""
        return np.flatnonzero((self.rows >= 0).all(axis=0))

    def columns(self, condition: int, positions: Array | None = None) -> dict[str, Array | Ragged]:
        """One condition's records for these samples, or else for the finished ones."""
        rows = self.rows[condition, self.finished if positions is None else positions]
        columns: dict[str, Array | Ragged] = {}
        for name, whole in self._fields.items():
            column = whole.take(rows)
            if column.null_count == len(column):
                continue
            if pa.types.is_large_list(column.type):
                values = column.flatten().to_numpy(zero_copy_only=False)
                columns[name] = Ragged(values, np.diff(column.offsets.to_numpy()))
            else:
                columns[name] = column.to_numpy(zero_copy_only=False)
        return columns

    @cached_property
    def _fields(self) -> dict[str, pa.Array]:
        fields = {}
        for name in self.table.column_names:
            if name not in _KEYS:
                column = self.table[name]
                if pa.types.is_list(column.type):
                    column = column.cast(pa.large_list(column.type.value_type))
                fields[name] = column.combine_chunks()
        return fields

    def copy_records(self, folder: Path) -> None:
        """Start another run with these records, less the probe's columns."""
        kept = [name for name in self.table.column_names if not name.startswith(PROBE)]
        _add_part(folder, self.table.select(kept))

    def save_as_baseline(self, file: Path) -> None:
        """One file with the records and no local path. The same run gives the same bytes."""
        conditions = [one.model_copy(update={"options": {}}) for one in self.manifest.conditions]
        local = {
            "replay",
            "gates",
            "allow_inconclusive",
            "early_stop",
            "baseline_name",
            "published_baseline",
        }
        portable = {"suite": {}, "conditions": conditions}
        manifest = Manifest.model_validate(self.manifest.model_dump(exclude=local) | portable)
        ids = pa.array([condition.id for condition in conditions])
        order, count = self.rows.ravel(), len(manifest.samples)
        columns = {
            "position": np.tile(np.arange(count), len(ids)),
            "condition": ids.take(np.repeat(np.arange(len(ids)), count)),
        } | {name: column.take(order) for name, column in sorted(self._fields.items())}
        table = pa.table(columns, metadata={"washboard": manifest.model_dump_json()})
        with replacing(file) as temporary:
            pq.write_table(table, temporary, compression="zstd", use_dictionary=["condition"])


@contextmanager
def readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, TypeError, ValueError, ValidationError) as error:
        raise InputError(
            f"{path} is damaged, or is not from Washboard ({type(error).__name__}). Restore it; "
            "if it is kept in Git LFS, run `git lfs pull`."
        ) from error
