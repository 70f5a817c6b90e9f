"""Finds the samples of each slice, from the values that a column has for them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from washboard.arrays import Array
from washboard.errors import InputError
from washboard.suite.slices import Slice
from washboard.tools.messages import abridge, suggest

LABEL, BRIGHTNESS = "label", "brightness"
_MOST_SLICES = 1000
_MOST_CODES = 24  # a column with more different numbers is a quantity, not a set of codes

Column: TypeAlias = Sequence[Any] | Array | Mapping[str, Array]
"""Each sample's value or, where a sample can have several, the samples that have each value."""
_Values: TypeAlias = dict[str, list[int]]
"""The samples that have each value, as it is written."""


@dataclass(frozen=True, eq=False)
class Part:
    """The samples of one slice."""

    column: str
    description: str
    samples: Array
    absent: tuple[str, ...] = ()
    """The values that the slice names, but no sample has."""


def parts_of(slices: Iterable[Slice], columns: Mapping[str, Column]) -> dict[str, Part]:
    """Each slice by its name. A sample that has no value in the column is in none."""
    parts = {}
    for declared in slices:
        if declared.column not in columns:
            hint = suggest(declared.column, columns)
            raise InputError(f"The samples have no column '{declared.column}' to slice by. {hint}")
        column = columns[declared.column]
        values = _values_of(column)
        words = [value for value in values if _number(value) is None]
        if words and (declared.abs or declared.has_range):
            raise InputError(
                f"The slice {declared.name or declared.column} needs numbers, but the column "
                f"'{declared.column}' holds {abridge(words, 3)}. Choose its values with `in`."
            )
        values = _without_signs(values) if declared.abs else values
        if declared.name:
            parts[declared.name] = (_in_range if declared.has_range else _listed)(declared, values)
        elif words or len(values) <= _MOST_CODES or isinstance(column, Mapping):
            parts |= _each_value(declared, values, numbers=not words)
        else:
            parts |= _quarters(declared, values)
    return parts


def check_slices(
    slices: Iterable[Slice], metadata: Sequence[Mapping[str, Any]], *, labelled: bool
) -> None:
    """Refuse, before the run, a slice that each sample's `metadata` cannot give."""
    names = {name for row in metadata for name in row}
    # The values of the built-in columns are known only after the run.
    built_in: dict[str, Column] = {BRIGHTNESS: [], **({LABEL: []} if labelled else {})}
    parts_of(slices, {name: [row.get(name) for row in metadata] for name in names} | built_in)


def _values_of(column: Column) -> _Values:
    if isinstance(column, Mapping):
        return {name: samples.tolist() for name, samples in column.items()}
    values: _Values = {}
    for sample, value in enumerate(column):
        values.setdefault(_written(value), []).append(sample)
    return {text: samples for text, samples in values.items() if text.lower() not in {"", "nan"}}


def _written(value: Any) -> str:
    """Text stays as it is, so that the versions 1.1 and 1.10 are two values."""
    if isinstance(value, float):
        return str(int(value) if value.is_integer() else value)
    return "" if value is None else str(value).strip()


def _number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) and "_" not in text else None  # 2024_05 is no number


def _without_signs(values: _Values) -> _Values:
    sizes: _Values = {}
    for text, samples in values.items():
        sizes.setdefault(_written(abs(float(text))), []).extend(samples)
    return sizes


def _in_range(declared: Slice, values: _Values) -> Part:
    low = -math.inf if declared.min is None else declared.min
    high = math.inf if declared.max is None else declared.max
    limits = {"at least": declared.min, "at most": declared.max}
    rule = " and ".join(
        f"{words} {_written(limit)}" for words, limit in limits.items() if limit is not None
    )
    return _part(declared, rule, [values[text] for text in values if low <= float(text) <= high])


def _listed(declared: Slice, values: _Values) -> Part:
    """YAML reads 2.50 and True for itself, so they match however the column spells them."""

    def spellings(wanted: str | bool) -> list[str]:
        if isinstance(wanted, bool):
            return [text for text in values if text.lower() == str(wanted).lower()]
        if wanted in values or _number(wanted) is None:
            return [wanted] if wanted in values else []
        return [text for text in values if _number(text) == _number(wanted)]

    found = {str(wanted): spellings(wanted) for wanted in declared.among or ()}
    groups = [values[text] for texts in found.values() for text in texts]
    absent = tuple(wanted for wanted, texts in found.items() if not texts)
    return replace(_part(declared, " or ".join(found), groups), absent=absent)


def _each_value(declared: Slice, values: _Values, *, numbers: bool) -> dict[str, Part]:
    if len(values) > _MOST_SLICES:
        raise InputError(
            f"The column '{declared.column}' has {len(values):,} different values, which is too "
            "many for a slice each. Give the slice a `name`, and choose its values with `in`."
        )
    ordered = sorted(values, key=float) if numbers else sorted(values)
    return {
        f"{_prefix(declared)}={text}": _part(declared, text, [values[text]]) for text in ordered
    }


def _quarters(declared: Slice, values: _Values) -> dict[str, Part]:
    """Ranges of a quantity that each hold about a quarter of the samples."""
    every = np.repeat(list(map(float, values)), [len(samples) for samples in values.values()])
    quartiles = np.quantile(every, [0.25, 0.5, 0.75])
    # Round the edges to about a hundredth of the spread, so that a name says just what it holds.
    decimals = 2 - math.ceil(math.log10(np.ptp(quartiles) or np.ptp(every) or 1))
    edges = np.unique(quartiles.round(decimals)).tolist()
    parts = {}
    for low, high in pairwise([-math.inf, *edges, math.inf]):
        least, limit = _written(low), _written(high)
        if low == -math.inf:
            name, rule = f"<{limit}", f"under {limit}"
        elif high == math.inf:
            name, rule = f">={least}", f"at least {least}"
        else:
            name, rule = f"={least}..{limit}", f"at least {least} and under {limit}"
        inside = [values[text] for text in values if low <= float(text) < high]
        if inside:
            parts[_prefix(declared) + name] = _part(declared, rule, inside)
    return parts


def _prefix(declared: Slice) -> str:
    return f"|{declared.column}|" if declared.abs else declared.column


def _part(declared: Slice, rule: str, groups: Iterable[list[int]]) -> Part:
    subject = f"{declared.column}, without its sign," if declared.abs else declared.column
    samples = np.unique(np.array([sample for group in groups for sample in group], np.intp))
    return Part(declared.column, f"{subject} is {rule}", samples)
