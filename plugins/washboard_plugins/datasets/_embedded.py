"""Images that are stored inside a Parquet file, read without holding the file in memory."""

import json
import tempfile
import threading
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import washboard as wb
from washboard import tools

_ROWS_AT_ONCE = 16
_lock = threading.Lock()


@dataclass(frozen=True, slots=True)
class Embedded:
    """An image file's bytes, in one cell."""

    file: Path
    column: str
    row_group: int
    row: int

    def __call__(self) -> bytes:
        version = self.file.stat().st_mtime_ns
        with _lock:
            return _copy_of(self.file, self.column, self.row_group, version).cell(self.row)

    def __fingerprint__(self) -> wb.Array:
        return np.frombuffer(self(), np.uint8)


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


def picture_column(file: Path, image: tools.Column) -> str | None:
    """The name of the column of images, or None if it holds only their paths."""
    schema = _open(file).schema_arrow
    stored = [field.name for field in schema if _holds_files(field.type)]
    if image.given is None and stored:
        # Beside the images themselves, a column such as `image_id` is only metadata.
        named = [stored[at] for at in image.matches(stored)]
        if len(named or stored) == 1:
            return (named or stored)[0]
    with tools.located(file):
        field = schema.field(image.position(schema.names))
    if pa.types.is_nested(field.type) and field.name not in stored:
        raise wb.InputError(
            f"{file}: the column '{field.name}' holds {field.type}, not images. Set "
            "`image_column` to one of paths, or of the bytes of PNG or JPEG files."
        )
    return field.name if field.name in stored else None


def pictures(file: Path, column: str) -> Iterator[tuple[str, Embedded | None]]:
    """Each row's file name, if it has one, and its image, if that is stored in the table."""
    for row_group in range(_open(file).num_row_groups):
        for row, (name, content) in enumerate(_cells(file, column, row_group)):
            yield name or "", Embedded(file, column, row_group, row) if content else None


def class_names(file: Path, label: tools.Column) -> tuple[str, ...]:
    """The names that Hugging Face stores for a column of class numbers."""
    schema = _open(file).schema_arrow
    notes = json.loads((schema.metadata or {}).get(b"huggingface", "{}"))
    features = notes.get("info", {}).get("features", {})
    feature = features.get(schema.field(label.position(schema.names)).name)
    return tuple(feature.get("names", ())) if isinstance(feature, dict) else ()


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


def _reading(file: Path) -> Any:
    errors = pa.ArrowException, OSError
    return tools.explained(f"{file}: cannot read this table", "Replace it.", errors)
