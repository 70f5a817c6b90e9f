"""Splits a text table into cells: finds its delimiter and its header."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from washboard.errors import InputError
from washboard.tools.columns import Column
from washboard.tools.files import read_text
from washboard.tools.images import IMAGE_SUFFIXES

# In a table without a header, the first that fits wins. A comma may also be a decimal mark, and
# a space may be part of a name, so those come last.
_DELIMITERS = ("|", "\t", ";", ",", " ")
_COMMA_AND_SPACE = ", "
_ROWS_ABOVE_HEADER = 50

Line = tuple[int, list[str]]
"""A line's number in the file, and its cells."""
_Tops = dict[str, list[Line]]
"""The first lines of a file, as each delimiter would split them."""


class _Layout(NamedTuple):
    delimiter: str
    header_line: int
    """The last line above the rows."""
    header: list[str]


@dataclass(frozen=True)
class TextTable:
    delimiter: str
    header: list[str]
    lines: list[Line]
    """Each row's number in the file, and as many cells as the header has."""


def split_table(path: Path, columns: Sequence[Column], headerless: Sequence[str]) -> TextTable:
    text = read_text(path)
    delimiter, header_line, header = _layout(path, text, columns, headerless)
    if delimiter == "," and _has_bare_decimal_commas(text, header_line, len(header)):
        delimiter = _COMMA_AND_SPACE
    width = max(index + 1 for index, name in enumerate(header) if name)
    _check_quotes(path, text, delimiter)
    lines = []
    for number, cells in _lines(path, text, delimiter):
        if number <= header_line or cells == header:
            continue
        if any(cells[width:]):
            raise InputError(
                f"{path}, row {number}: there are {len(cells)} cells for {width} columns. Quote a "
                f"value that holds {delimiter!r}, write decimals with a point, or name every column."
            )
        lines.append((number, (cells + [""] * len(header))[: len(header)]))
    return TextTable(delimiter, header, lines)


def _lines(path: Path, text: str, delimiter: str) -> Iterator[Line]:
    if delimiter == _COMMA_AND_SPACE:
        text, delimiter = text.replace(_COMMA_AND_SPACE, "\t"), "\t"
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise InputError(f"{path}, row {reader.line_num}: {error}. Check its quotes.") from error


def _has_bare_decimal_commas(text: str, header_line: int, width: int) -> bool:
    """Whether a space follows just the commas between cells, as in `7.jpg, -0,25, 30`."""
    rows = [row for row in text.splitlines()[header_line:] if row.strip()]
    spaced = all(row.count(_COMMA_AND_SPACE) == width - 1 for row in rows)
    return width > 1 and spaced and '"' not in text and any(row.count(",") >= width for row in rows)


def _check_quotes(path: Path, text: str, delimiter: str) -> None:
    """Refuse a quote that is never closed, which shows by swallowing a row added at the end."""
    *lines, (_, last) = _lines(path, f"{text}\nend", delimiter)
    if last != ["end"]:
        row = lines[-1][0] if lines else 0
        raise InputError(f"{path}: a quote below row {row} is never closed. Close or remove it.")


def _layout(path: Path, text: str, columns: Sequence[Column], headerless: Sequence[str]) -> _Layout:
    tops = {
        mark: list(islice(_lines(path, text, mark), _ROWS_ABOVE_HEADER)) for mark in _DELIMITERS
    }
    if not tops[","]:
        raise InputError(f"{path} is empty. Check the path.")
    named = [column for column in columns if column.required and not isinstance(column.given, int)]
    if not named:
        return _by_position(tops)
    layout = _by_header(tops, columns) or _by_first_image(tops, headerless)
    if layout:
        return layout
    first_lines = (line for mark in _header_delimiters(tops) for line in tops[mark][:5])
    number, widest = max(first_lines, key=lambda line: len(line[1]))
    lost = next((column for column in named if not column.matches(widest)), named[0])
    raise InputError(f"{path}, row {number}: {lost.not_in(widest)}")


def _by_position(tops: _Tops) -> _Layout:
    """Where columns are given by position there is no header, and each is named by its number."""
    steady = [mark for mark, top in tops.items() if all(len(cells) > 1 for _, cells in top)]
    delimiter = steady[0] if steady else ","
    _, first_row = tops[delimiter][0]
    return _Layout(delimiter, 0, [str(index) for index in range(len(first_row))])


def _by_header(tops: _Tops, columns: Sequence[Column]) -> _Layout | None:
    """Find the line that names every required column, and the most of the others."""

    def columns_named(layout: _Layout) -> int:
        return sum(bool(column.matches(layout.header)) for column in columns)

    layouts = [
        _Layout(delimiter, number, cells)
        for delimiter in _header_delimiters(tops)
        for number, cells in tops[delimiter]
        if all(column.matches(cells) for column in columns if column.required)
    ]
    return max(layouts, key=columns_named, default=None)


def _by_first_image(tops: _Tops, headerless: Sequence[str]) -> _Layout | None:
    """A table has no header if its first row, below any title, starts with an image's name."""
    for delimiter, top in tops.items():
        rows = ((number, cells) for number, cells in top if not _is_title(cells, len(headerless)))
        number, first = next(rows, (0, []))
        if headerless and len(first) >= len(headerless) and _is_image(first[0]):
            return _Layout(delimiter, number - 1, list(headerless))
    return None


def _header_delimiters(tops: _Tops) -> list[str]:
    """Spaces part a header's cells only where nothing else parts the rows."""
    marks = [",", ";", "\t", "|"]
    last_rows = [tops[mark][-1][1] for mark in marks if tops[mark]]
    return marks if any(len(cells) > 1 for cells in last_rows) else [*marks, " "]


def _is_image(cell: str) -> bool:
    return Path(cell).suffix.lower() in IMAGE_SUFFIXES


def _is_title(cells: Sequence[str], width: int) -> bool:
    """Whether this is too narrow for a header, and is no row that lacks its image or its label."""
    return bool(cells[0]) and sum(map(bool, cells)) < width and not any(map(_is_image, cells))
