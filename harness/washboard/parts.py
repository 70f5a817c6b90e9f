"""Parquet files that carry their own checksum."""

import hashlib
import io
import json
import math
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from washboard.tools.files import write_file

_BATCH_BYTES = 64 * 2**20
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
    """The same rows, joined into tables of about `_BATCH_BYTES`."""
    waiting, size = [], 0
    for table in tables:
        waiting.append(table)
        size += table.get_total_buffer_size()
        if size >= _BATCH_BYTES:
            yield joined(waiting)
            waiting, size = [], 0
    if waiting:
        yield joined(waiting)


def joined(tables: Sequence[pa.Table]) -> pa.Table:
    """One table after another. A column that some of them lack is null in their rows."""
    return pa.concat_tables(tables, promote_options="permissive").combine_chunks()
