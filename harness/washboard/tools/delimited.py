"""Splits a text table into cells: finds its delimiter and its header."""

import csv
import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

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
    """A quote that is never closed takes in every later row, and so one that is added."""
    *lines, (_, last) = _lines(path, f"{text}\nend", delimiter)
    if last != ["end"]:
        row = lines[-1][0] if lines else 0
        raise InputError(f"{path}: a quote below row {row} is never closed. Close or remove it.")


def _layout(
    path: Path, text: str, columns: Sequence[Column], headerless: Sequence[str]
) -> tuple[str, int, list[str]]:
    """The delimiter, the last line above the rows, and the header."""
    tops = {
        mark: list(islice(_lines(path, text, mark), _ROWS_ABOVE_HEADER)) for mark in _DELIMITERS
    }
    if not tops[","]:
        raise InputError(f"{path} is empty. Check the path.")
    # Spaces part a header's cells only where nothing else parts the rows.
    is_parted = any(top and len(top[-1][1]) > 1 for mark, top in tops.items() if mark != " ")
    marks = [",", ";", "\t", "|"] + ([] if is_parted else [" "])
    required = [column for column in columns if column.required]
    named = [column for column in required if not isinstance(column.given, int)]
    if not named:
        steady = [mark for mark, top in tops.items() if all(len(cells) > 1 for _, cells in top)]
        delimiter = steady[0] if steady else ","
        return delimiter, 0, [str(index) for index in range(len(tops[delimiter][0][1]))]
    headers = [
        (delimiter, number, cells)
        for delimiter in marks
        for number, cells in tops[delimiter]
        if all(column.matches(cells) for column in required)
    ]
    if headers:
        return max(headers, key=lambda found: sum(bool(c.matches(found[2])) for c in columns))
    for delimiter, top in tops.items():
        rows = (line for line in top if not _is_title(line[1], len(headerless)))
        number, first = next(rows, (0, []))
        if headerless and len(first) >= len(headerless) and _is_image(first[0]):
            return delimiter, number - 1, list(headerless)
    first_lines = (line for mark in marks for line in tops[mark][:5])
    number, widest = max(first_lines, key=lambda line: len(line[1]))
    lost = next((column for column in named if not column.matches(widest)), named[0])
    raise InputError(f"{path}, row {number}: {lost.not_in(widest)}")


def _is_image(cell: str) -> bool:
    return Path(cell).suffix.lower() in IMAGE_SUFFIXES


def _is_title(cells: Sequence[str], width: int) -> bool:
    """Whether this is too narrow for a header, and is no row that lacks its image or its label."""
    return bool(cells[0]) and sum(map(bool, cells)) < width and not any(map(_is_image, cells))
