"""The one table reader: finds the delimiter, the header and the columns. Cells stay text."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import washboard as wb
from washboard import tools

_DELIMITERS = ",;\t|"
_ROWS_ABOVE_HEADER = 50
_DECIMAL_COMMA = re.compile(r"[-+]?\d*,\d+([eE][-+]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Column:
    """How to find a column: by the user's `given` name or position, or else by its usual names."""

    option: str
    given: str | int | None
    usual: tuple[str, ...] = ()
    required: bool = True

    def matches(self, header: Sequence[str]) -> list[int]:
        if isinstance(self.given, int):
            return [self.given] if self.given < len(header) else []
        names = [_key(name) for name in ([self.given] if self.given else self.usual)]
        return [index for index, cell in enumerate(header) if _key(cell) in names]


@dataclass(frozen=True)
class Row:
    place: str
    cells: dict[str, str]


def read_table(
    path: Path, columns: Mapping[str, Column], headerless: Sequence[str] = ()
) -> list[Row]:
    """The named columns of each row.

    A file whose first row, below any title, starts with an image's name has no header;
    `headerless` stands in for it.
    """
    text = tools.read_text(path)
    delimiter, header_line, header = _layout(path, text, list(columns.values()), headerless)
    places = {name: _position(path, one, header) for name, one in columns.items()}
    width = max(index + 1 for index, name in enumerate(header) if name)
    _check_quotes(path, text, delimiter)
    rows = []
    for line, cells in _rows(path, text, delimiter):
        if line <= header_line or cells == header:
            continue
        place = f"{path}, row {line}"
        if any(cells[width:]):
            raise wb.InputError(
                f"{place}: there are {len(cells)} cells for {width} columns. Quote a value "
                f"that holds {delimiter!r}, write decimals with a point, or name every column."
            )
        cells += [""] * (len(header) - len(cells))
        rows.append(Row(place, {name: cells[at] for name, at in places.items() if at is not None}))
    if places.get("label") is not None:
        _check_labels(rows, delimiter)
    return rows


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def _rows(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise wb.InputError(f"{path}, row {reader.line_num}: {error}. Check its quotes.") from error


def _check_quotes(path: Path, text: str, delimiter: str) -> None:
    """A quote that is never closed takes in every later row, and so one that is added."""
    *rows, (_, last) = _rows(path, f"{text}\nend", delimiter)
    if last != ["end"]:
        row = rows[-1][0] if rows else 0
        raise wb.InputError(f"{path}: a quote below row {row} is never closed. Close or remove it.")


def _layout(
    path: Path, text: str, columns: Sequence[Column], headerless: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The delimiter, the last line above the rows, and the header."""
    tops = {one: list(islice(_rows(path, text, one), _ROWS_ABOVE_HEADER)) for one in _DELIMITERS}
    if not tops[","]:
        raise wb.InputError(f"{path} is empty. Check the path.")
    required = [column for column in columns if column.required]
    named = [column for column in required if not isinstance(column.given, int)]
    headers = [
        (sum(bool(column.matches(cells)) for column in columns), delimiter, line, cells)
        for delimiter, top in tops.items()
        for line, cells in top
        if named and all(column.matches(cells) for column in required)
    ]
    if headers:
        return max(headers, key=lambda found: found[0])[1:]
    if not named:
        # A comma may be a decimal mark, so any other delimiter that is on every row wins.
        steady = [one for one, top in tops.items() if all(len(cells) > 1 for _, cells in top)]
        delimiter = steady[-1] if steady else ","
        return delimiter, 0, [str(index) for index in range(len(tops[delimiter][0][1]))]
    for delimiter, top in reversed(tops.items()):
        rows = (row for row in top if not _is_title(row[1], len(headerless)))
        line, first = next(rows, (0, []))
        if len(first) >= len(headerless) > 0 and _is_image(first[0]):
            return delimiter, line - 1, list(headerless)
    line, widest = max((row for top in tops.values() for row in top[:5]), key=lambda r: len(r[1]))
    lost = next((column for column in named if not column.matches(widest)), named[0])
    wanted = str(lost.given or lost.usual[0])
    raise wb.InputError(
        f"{path}, row {line}: there is no column '{wanted}'. Set `{lost.option}` to a column's "
        f"name or, with no header, its position from 0. {tools.suggest(wanted, widest)}"
    )


def _is_image(cell: str) -> bool:
    return Path(cell).suffix.lower() in tools.IMAGE_SUFFIXES


def _is_title(cells: Sequence[str], width: int) -> bool:
    """Not a header, which is as wide as the table, nor a row that lacks its image or its label."""
    return bool(cells[0]) and sum(map(bool, cells)) < width and not any(map(_is_image, cells))


def _position(path: Path, column: Column, header: Sequence[str]) -> int | None:
    found = column.matches(header)
    if len(found) > 1:
        raise wb.InputError(
            f"{path}: the columns {tools.abridge(header[at] for at in found)} could each be the one. "
            f"Give it a name of its own, and set `{column.option}` to that."
        )
    if not found and (column.required or column.given is not None):
        hint = tools.suggest(str(column.given), header)
        raise wb.InputError(f"{path}: `{column.option}` names no column of this file. {hint}")
    return found[0] if found else None


def _check_labels(rows: Sequence[Row], delimiter: str) -> None:
    """Refuse empty labels, and rewrite decimal commas as points."""
    for row in rows:
        if not row.cells["label"]:
            raise wb.InputError(f"{row.place}: the label is missing. Add it, or remove the row.")
        row.cells["label"] = row.cells["label"].replace("\N{MINUS SIGN}", "-")
    commas = [row for row in rows if _DECIMAL_COMMA.fullmatch(row.cells["label"])]
    if commas and delimiter != ";" and all(_THOUSANDS.fullmatch(r.cells["label"]) for r in commas):
        raise wb.InputError(
            f"{commas[0].place}: in {commas[0].cells['label']}, the comma may mark decimals or "
            "thousands. Write decimals with a point, and no mark for thousands."
        )
    for row in commas:
        row.cells["label"] = row.cells["label"].replace(",", ".")
