"""A table's columns: finding the wanted ones, and turning the others into metadata."""

import math
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

from washboard.errors import InputError
from washboard.tools.messages import abridge, suggest

Metadata: TypeAlias = dict[str, str | float | None]

_IMAGE_NAMES = (
    "image", "image_path", "image_name", "image_id", "img", "file", "filename", "filepath",
    "path", "frame", "frame_id", "center",
)  # fmt: skip
_LABEL_NAMES = ("label", "angle", "steering", "steering_angle", "class", "target")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_IDENTIFIER = re.compile(r"0\d+|\d{16,}")  # as a float, it would lose its zeros or last digits
_INDEX_COLUMN = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_NO_VALUE = re.compile(r"|-|n/?a|nan|null|none|#[a-z/0]+[!?]?", re.IGNORECASE)
_GROUPED = re.compile(r"[-+]?\d{1,3}(?P<mark>[ ',.])\d{3}((?P=mark)\d{3})*(?!(?P=mark))[.,]\d+")
THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class Column:
    """A column to find: by the name or position that the user has `given`, or by its usual names."""

    option: str
    given: str | int | None
    usual: tuple[str, ...] = ()
    required: bool = True

    @classmethod
    def image(cls, given: str | int | None) -> Self:
        return cls("image_column", given, _IMAGE_NAMES)

    @classmethod
    def label(cls, given: str | int | None) -> Self:
        return cls("label_column", given, _LABEL_NAMES)

    def matches(self, header: Sequence[str]) -> list[int]:
        if isinstance(self.given, int):
            return [self.given] if self.given < len(header) else []
        if self.given in header:  # rather than another that differs only in its case or signs
            return [index for index, cell in enumerate(header) if cell == self.given]
        names = [_folded(name) for name in ([self.given] if self.given else self.usual)]
        return [index for index, cell in enumerate(header) if _folded(cell) in names]

    def position(self, header: Sequence[str]) -> int | None:
        """Where it stands, or None if it may be absent and is."""
        found = self.matches(header)
        if len(found) > 1:
            raise InputError(
                f"the columns {abridge(header[at] for at in found)} could each be the one. "
                f"Give it a name of its own, and set `{self.option}` to that."
            )
        if not found and (self.required or self.given is not None):
            raise InputError(self.not_in(header))
        return found[0] if found else None

    def not_in(self, header: Sequence[str]) -> str:
        wanted = str(self.usual[0] if self.given is None else self.given)
        return (
            f"there is no column '{wanted}'. Set `{self.option}` to a column's name or, with no "
            f"header, its position from 0. {suggest(wanted, header)}"
        )


def metadata_of(columns: Mapping[str, Sequence[Any]], count: int) -> list[Metadata]:
    """Each row's values. A column holds floats if all its cells are numbers, and otherwise text."""
    typed = {
        name: _typed([as_text(cell) for cell in cells])
        for name, cells in columns.items()
        if not _INDEX_COLUMN.fullmatch(name)
    }
    return [{name: cells[row] for name, cells in typed.items()} for row in range(count)]


def as_text(cell: Any) -> str:
    """A cell as a CSV file would hold it."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return ""
    return str(cell).lower() if isinstance(cell, bool) else str(cell)


def _typed(cells: Sequence[str]) -> Sequence[str | float | None]:
    values = {cell: _ungrouped(cell) for cell in set(cells) if not _NO_VALUE.fullmatch(cell)}
    with_commas = [value for value in values.values() if "," in value]
    may_be_thousands = bool(with_commas) and all(map(THOUSANDS.fullmatch, with_commas))
    are_numbers = all(map(_NUMBER.fullmatch, values.values())) and not may_be_thousands
    if not values or not are_numbers or any(map(_IDENTIFIER.fullmatch, values)):
        return [unicodedata.normalize("NFC", cell) or None for cell in cells]
    return [float(values[cell].replace(",", ".")) if cell in values else None for cell in cells]


def _ungrouped(cell: str) -> str:
    """A number in plain signs, without its marks for thousands if its decimal mark shows them."""
    text = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped["mark"], "") if grouped else text


def _folded(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
