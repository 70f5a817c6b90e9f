"""Images that are stored inside a Parquet file, read without holding the file in memory."""

import json
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from washboard import tools

_ROWS_AT_ONCE = 16
_lock = threading.Lock()


def _cell(file: Path, column: str, row_group: int, row: int) -> bytes:
    version = file.stat().st_mtime_ns
    with _lock:
        return _copy_of(file, column, row_group, version).cell(row)


class _Copy:
    """A row group's images in a temporary file.

    Parquet can only be read from the start of a row group, and one group may be the whole table.
    """

    def __init__(self, file: Path, column: str, row_group: int, _version: int) -> None:
        self.copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lives as long as this object
        weakref.finalize(self, self.copy.close)
        self.starts = [0]
        for _, content in _cells(file, column, row_group):
            self.starts.append(self.starts[-1] + self.copy.write(content or b""))

    def cell(self, row: int) -> bytes:
        self.copy.seek(self.starts[row])
        return self.copy.read(self.starts[row + 1] - self.starts[row])


_copy_of = lru_cache(maxsize=32)(_Copy)


def columns_of(file: Path) -> tuple[list[str], list[str], dict[str, Any]]:
    """Return a table's columns, those that hold image files, and Hugging Face's features."""
    schema = _open(file).schema_arrow
    notes = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    stored = [field.name for field in schema if _holds_files(field.type)]
    return schema.names, stored, notes.get("info", {}).get("features", {})


def pictures(file: Path, column: str) -> list[tuple[str, Callable[[], bytes] | None]]:
    """Each row's file name, if it has one, and its image, if that is stored in the table."""
    return [
        (name or "", partial(_cell, file, column, row_group, row) if content else None)
        for row_group in range(_open(file).num_row_groups)
        for row, (name, content) in enumerate(_cells(file, column, row_group))
    ]


def _holds_files(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view())


def _cells(file: Path, column: str, row_group: int) -> Iterator[tuple[str | None, bytes | None]]:
    with _reading(file):
        batches = _open(file).iter_batches(_ROWS_AT_ONCE, [row_group], [column], use_threads=False)
        for batch in batches:
            for cell in batch[0].to_pylist():
                yield (cell.get("path"), cell["bytes"]) if isinstance(cell, dict) else (None, cell)


def _open(file: Path) -> pq.ParquetFile:
    with _reading(file):
        return pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)


def _reading(file: Path) -> AbstractContextManager[None]:
    errors = pa.ArrowException, OSError
    return tools.explained(f"{file}: cannot read this table", "Replace it.", errors)
