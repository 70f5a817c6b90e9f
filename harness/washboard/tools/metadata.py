"""Joins a table of metadata to samples, by the names of their images."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from washboard.errors import InputError
from washboard.tools.columns import Column, Metadata
from washboard.tools.images import IMAGE_SUFFIXES
from washboard.tools.messages import abridge
from washboard.tools.tables import Row, read_table

Parts = tuple[str, ...]


def read_metadata(path: Path, ids: Sequence[str], column: str | None) -> list[Metadata]:
    """The metadata of each id. The table may also have rows for images that are not in use."""
    usual = (*Column.image(None).usual, "sample")
    rows = read_table(path, {"image": Column("metadata_column", column, usual)})
    by_path, by_tail = defaultdict(list), defaultdict(list)
    for row in rows:
        parts = _parts(row.cells["image"])
        by_path[parts].append(row)
        for tail in _tails(parts):
            by_tail[tail].append(row)
    owners: dict[str, str] = {}
    found, missing = [], []
    for name in ids:
        parts = _parts(name)
        # A row may give more of the path than the id does, or less.
        shorter = next((by_path[tail] for tail in _tails(parts) if tail in by_path), [])
        fitting = by_path.get(parts) or by_tail.get(parts) or shorter
        if not fitting:
            missing.append(name)
            continue
        row = _only(fitting, name)
        if owners.setdefault(row.place, name) != name:
            raise InputError(
                f"{row.place}: '{row.cells['image']}' could be {owners[row.place]} or {name}. "
                "Write it in full, and give each a row."
            )
        found.append(row.metadata)
    if missing:
        raise InputError(
            f"{path} has no row for {abridge(missing, 3)}. Add one for each image; its other "
            "cells may be empty."
        )
    return found


def _only(rows: Sequence[Row], name: str) -> Row:
    rows = [row for row in rows if row.cells["image"] == name] or rows
    if len(rows) > 1:
        raise InputError(f"{rows[1].place}: {name} already has {rows[0].place}. Keep one row.")
    return rows[0]


def _parts(name: str) -> Parts:
    """A path without what varies in its spelling: slashes, case, extension and leading zeros."""
    path = PureWindowsPath(unicodedata.normalize("NFC", name).casefold())
    stem = path.stem if path.suffix in IMAGE_SUFFIXES else path.name
    return (*path.parts[:-1], stem.lstrip("0") if stem.isdecimal() else stem)


def _tails(parts: Parts) -> list[Parts]:
    return [parts[start:] for start in range(len(parts))]
