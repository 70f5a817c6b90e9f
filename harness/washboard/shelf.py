"""Regroups a run's rows by condition, since its parts hold them sample by sample."""

import tempfile
import threading
import weakref
from collections import defaultdict
from pathlib import Path

import pyarrow as pa

from washboard.parts import joined
from washboard.tools.files import unwritable

_BYTES_IN_MEMORY = 64 * 2**20


class Shelf:
    """Rows by condition. They wait in a temporary file, once they are too many for memory."""

    def __init__(self) -> None:
        self.size = 0
        """How many bytes it holds."""
        self._schema = pa.schema([])
        self._places: dict[str, list[tuple[int, int]]] = defaultdict(list)
        self._lock = threading.Lock()
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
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
        return joined(tables)
