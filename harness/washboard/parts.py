"""Parquet files that carry their own checksum, and the regrouping of their rows by condition."""

import hashlib
import io
import json
import math
import tempfile
import threading
import uuid
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from washboard.tools.files import unwritable, write_file

BATCH_BYTES = 64 * 2**20
"""How much of a run's records is regrouped or written at once."""
_SEAL = b"washboard-sha256:"
_BLANK = b"0" * 64


def write_part(
    folder: Path, rows: Sequence[Mapping[str, Any]], versions: Mapping[str, str]
) -> None:
    """Add these rows to a folder of parts, as a file that appears once it is whole."""
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: [row.get(name) for row in rows] for name in names})
    write_sealed(
        folder / f"{uuid.uuid4().hex}.parquet", [table], {"versions": json.dumps(versions)}
    )


def write_sealed(
    file: Path, tables: Iterable[pa.Table], notes: Mapping[str, str], limit: float = math.inf
) -> bool:
    """Write tables of one schema, or nothing if they take more than `limit` bytes.

    The footer holds `notes`, and a hash of the whole file with that hash left blank.
    """
    sink, batches = io.BytesIO(), in_batches(tables)
    batch = next(batches)
    repeated = [name for name in ("condition", "condition_key") if name in batch.column_names]
    with pq.ParquetWriter(
        sink, batch.schema, compression="zstd", use_dictionary=repeated
    ) as writer:
        while batch is not None and sink.tell() <= limit:
            writer.write_table(batch)
            batch = next(batches, None)
        writer.add_key_value_metadata({**notes, "checksum": _SEAL + _BLANK})
    if sink.tell() > limit:
        return False
    sink.seek(sink.getvalue().rindex(_SEAL) + len(_SEAL))
    sink.write(hashlib.sha256(sink.getvalue()).hexdigest().encode())
    write_file(file, sink.getvalue())
    return True


def read_sealed(file: Path, *, seal_required: bool = True) -> pq.ParquetFile:
    """Raise ValueError if any bit of the file has changed. Format 1 files have no checksum."""
    content = file.read_bytes()
    if seal_required or content.rfind(_SEAL) >= 0:
        start = content.rindex(_SEAL) + len(_SEAL)
        end = start + len(_BLANK)
        checksum = hashlib.sha256(memoryview(content)[:start])
        checksum.update(_BLANK + content[end:])
        if checksum.hexdigest().encode() != content[start:end]:
            raise ValueError("its checksum is wrong")
    return pq.ParquetFile(pa.BufferReader(content))


def note(file: pq.ParquetFile, name: str) -> Any:
    """One of the JSON notes in a file's footer."""
    return json.loads((file.metadata.metadata or {})[name.encode()])


def in_batches(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """The same rows, joined into tables of about `BATCH_BYTES`."""
    waiting, size = [], 0
    for table in tables:
        waiting.append(table)
        size += table.get_total_buffer_size()
        if size >= BATCH_BYTES:
            yield _joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield _joined(waiting)


class Shelf:
    """Rows by condition. They wait in a temporary file, once they are too many for memory."""

    def __init__(self) -> None:
        self.size = 0
        """How many bytes it holds."""
        self._schema = pa.schema([])
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(BATCH_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, condition: str, table: pa.Table) -> None:
        self._schema = pa.unify_schemas([self._schema, table.schema], promote_options="permissive")
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        try:
            size = self._file.write(sink.getvalue())
        except OSError as error:
            raise unwritable(Path(tempfile.gettempdir()), error) from error
        self._places[condition].append((self.size, size))
        self.size += size

    def table(self, condition: str) -> pa.Table:
        """A condition's rows in the order in which they came, with every condition's columns."""
        tables = [self._schema.empty_table()]
        with self._lock:
            for start, size in self._places[condition]:
                self._file.seek(start)
                tables.append(pa.ipc.open_stream(self._file.read(size)).read_all())
        return _joined(tables)


def _joined(tables: Sequence[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
