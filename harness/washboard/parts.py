"""Parquet files that carry their own checksum, and the versions of the libraries that made them."""

import hashlib
import json
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from washboard.tools.files import write_file

_SEAL = b"washboard-sha256:"
_BLANK = b"0" * 64


def write_part(
    folder: Path, rows: Sequence[Mapping[str, Any]], versions: Mapping[str, str]
) -> None:
    """Add these rows to a folder of parts, as a file that appears once it is whole."""
    names = dict.fromkeys(name for row in rows for name in row)
    table = pa.table({name: [row.get(name) for row in rows] for name in names})
    write_sealed(folder / f"{uuid.uuid4().hex}.parquet", table, {"versions": json.dumps(versions)})


def write_sealed(file: Path, table: pa.Table, notes: Mapping[str, str]) -> None:
    """The footer holds `notes`, and a hash of the whole file with that hash left blank."""
    sink = pa.BufferOutputStream()
    repeated = [name for name in ("condition", "condition_key") if name in table.column_names]
    with pq.ParquetWriter(
        sink, table.schema, compression="zstd", use_dictionary=repeated
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({**notes, "checksum": _SEAL + _BLANK})
    content = bytearray(sink.getvalue())
    content[_hash_place(content)] = hashlib.sha256(content).hexdigest().encode()
    write_file(file, bytes(content))


def read_sealed(file: Path, *, seal_required: bool = True) -> pq.ParquetFile:
    """Raise ValueError if any bit of the file has changed. Format 1 files have no checksum."""
    content = bytearray(file.read_bytes())
    if seal_required or _SEAL in content:
        place = _hash_place(content)
        stated, content[place] = bytes(content[place]), _BLANK
        if hashlib.sha256(content).hexdigest().encode() != stated:
            raise ValueError("its checksum is wrong")
    return pq.ParquetFile(pa.BufferReader(content))


def note(file: pq.ParquetFile, name: str) -> Any:
    """One of the JSON notes in a file's footer."""
    return json.loads((file.metadata.metadata or {})[name.encode()])


def _hash_place(content: bytearray) -> slice:
    start = content.rindex(_SEAL) + len(_SEAL)
    return slice(start, start + len(_BLANK))
