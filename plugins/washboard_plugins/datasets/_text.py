"""Text files of labels: their lines, and JSON, each with its place for a message."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import washboard as wb
from washboard import tools


def lines_of(file: Path) -> Iterator[tuple[str, str]]:
    """The place and the stripped text of each line that has any."""
    for number, line in enumerate(tools.read_text(file).splitlines(), 1):
        if line.strip():
            yield f"{file}, line {number}", line.strip()


def read_json(file: Path) -> Any:
    return parse_json(str(file), tools.read_text(file))


def parse_json(place: str, text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise wb.InputError(
            f"{place}: this is not JSON ({error}). Mend it, and check that the file is whole."
        ) from error


def json_start(file: Path) -> str:
    """The first part of a JSON file, to tell its format by; empty for any other path."""
    if file.suffix.lower() != ".json" or not file.is_file():
        return ""
    with file.open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(100_000).lstrip()
