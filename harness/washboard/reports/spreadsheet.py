"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
from collections.abc import Iterable
from typing import Any

from washboard.reports.text import printable


def as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))
    return file.getvalue()


def _cell(value: Any) -> Any:
    match value:
        case bool():
            return str(value).lower()
        case float() if not math.isfinite(value):
            return ""
        case str():  # an apostrophe keeps a spreadsheet from running text as a formula
            text = printable(value)
            return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return value
