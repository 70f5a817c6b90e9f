"""The one table reader, for text files, Parquet files and columns in memory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from washboard.errors import InputError
from washboard.tools.columns import THOUSANDS, Column, Metadata, as_text, metadata_of
from washboard.tools.delimited import split_table
from washboard.tools.messages import explained, located

_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_TEXT_TYPES = ("string", "large_string", "string_view")


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, Any]
    """Those of the wanted columns. They are text, except for a Parquet file's labels and lists."""
    metadata: Metadata


def read_table(
    source: Path | Mapping[str, Sequence[Any]],
    columns: Mapping[str, Column],
    headerless: Sequence[str] = (),
) -> list[Row]:
    """Each row's cells in the wanted columns, and its other cells as metadata.

    `source` is a file, or the columns themselves by their names. A text file whose first row, below
    any title, starts with an image's name has no header; `headerless` stands in for it.
    """
    if not isinstance(source, Path):
        return _read_columns(source, columns)
    if source.suffix.lower() in {".parquet", ".pq"}:
        return _read_parquet(source, columns)
    return _read_text(source, columns, headerless)


def _read_columns(table: Mapping[str, Sequence[Any]], columns: Mapping[str, Column]) -> list[Row]:
    cells = {at: list(map(as_text, values)) for at, values in enumerate(table.values())}
    places = [f"row {row}" for row in range(len(cells[0]))]
    return _rows(places, list(table), cells, _positions(list(table), columns))


def _read_text(path: Path, columns: Mapping[str, Column], headerless: Sequence[str]) -> list[Row]:
    table = split_table(path, list(columns.values()), headerless)
    with located(path):
        wanted = _positions(table.header, columns)
    places = [f"{path}, row {number}" for number, _ in table.lines]
    cells = {at: [line[at] for _, line in table.lines] for at in range(len(table.header))}
    if "label" in wanted:
        cells[wanted["label"]] = _with_points(cells[wanted["label"]], places, table.delimiter)
    return _rows(places, table.header, cells, wanted)


def _read_parquet(path: Path, columns: Mapping[str, Column]) -> list[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def is_plain(kind: pa.DataType) -> bool:
        kind = kind.value_type if pa.types.is_dictionary(kind) else kind
        return pa.types.is_primitive(kind) or pa.types.is_decimal(kind) or str(kind) in _TEXT_TYPES

    with explained(f"{path}: cannot read this table", "Replace it.", (pa.ArrowException, OSError)):
        file = pq.ParquetFile(path)
        header = file.schema_arrow.names
        with located(path):
            wanted = _positions(header, columns)
        kept = [
            at
            for at, field in enumerate(file.schema_arrow)
            if at in wanted.values() or is_plain(field.type)
        ]
        table = file.read([header[at] for at in kept])
    cells = {}
    for at, values in zip(kept, table.columns, strict=True):
        if at == wanted.get("label") or not is_plain(values.type):
            cells[at] = values.to_pylist()
        else:
            cells[at] = [as_text(value) for value in values.cast(pa.large_string()).to_pylist()]
    places = [f"{path}, row {row}" for row in range(1, file.metadata.num_rows + 1)]
    return _rows(places, header, cells, wanted)


def _positions(header: Sequence[str], columns: Mapping[str, Column]) -> dict[str, int]:
    found = {role: column.position(header) for role, column in columns.items()}
    return {role: at for role, at in found.items() if at is not None}


def _rows(
    places: Sequence[str],
    header: Sequence[str],
    cells: Mapping[int, Sequence[Any]],
    wanted: Mapping[str, int],
) -> list[Row]:
    # What the wanted columns hold is no metadata, unless it is a group's name or a frame's number.
    no_metadata = {at for role, at in wanted.items() if role.startswith("label")}
    if "image" in wanted and not all(str(name).isdecimal() for name in cells[wanted["image"]]):
        no_metadata.add(wanted["image"])
    others = {
        _unique_name(header, at): values for at, values in cells.items() if at not in no_metadata
    }
    rows = [
        Row(places[row], {role: cells[at][row] for role, at in wanted.items()}, metadata)
        for row, metadata in enumerate(metadata_of(others, len(places)))
    ]
    for row in rows:
        if "label" in wanted and row.cells["label"] in ("", None):
            raise InputError(f"{row.place}: the label is missing. Add it, or remove the row.")
    return rows


def _unique_name(header: Sequence[str], at: int) -> str:
    """A second column called `speed` becomes `speed.1`, as it does in pandas."""
    earlier = header[:at].count(header[at])
    return f"{header[at]}.{earlier}" if earlier and header[at] else header[at]


def _with_points(labels: Sequence[str], places: Sequence[str], delimiter: str) -> list[str]:
    """The labels, with decimal commas rewritten as points."""
    labels = [label.replace("\N{MINUS SIGN}", "-") for label in labels]
    rows = [row for row, label in enumerate(labels) if _DECIMAL_COMMA.fullmatch(label)]
    if rows and delimiter != ";" and all(THOUSANDS.fullmatch(labels[row]) for row in rows):
        raise InputError(
            f"{places[rows[0]]}: in {labels[rows[0]]}, the comma may mark decimals or thousands. "
            "Write decimals with a point, and no mark for thousands."
        )
    for row in rows:
        labels[row] = labels[row].replace(",", ".")
    return labels
