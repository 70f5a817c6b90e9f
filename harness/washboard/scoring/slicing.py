"""Finds the samples of each slice, from the values that a column has for them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from washboard.arrays import Array
from washboard.errors import InputError
from washboard.suite.slices import Slice
from washboard.tools.messages import abridge, suggest

LABEL, BRIGHTNESS = "label", "brightness"
_MOST_SLICES = 1000
_MOST_NUMBERS = 24  # a column with more different numbers is a quantity, not a set of codes

Column: TypeAlias = Sequence[Any] | Array | Mapping[str, Array]
"""Each sample's value or, where a sample can have several, the samples that have each value."""


@dataclass(frozen=True, eq=False)
class Part:
    """The samples of one slice."""

    column: str
    description: str
    samples: Array


def parts_of(slices: Iterable[Slice], columns: Mapping[str, Column]) -> dict[str, Part]:
    """Each slice by its name. A sample that has no value in the column is in none."""
    parts = {}
    for declared in slices:
        if declared.column not in columns:
            hint = suggest(declared.column, columns)
            raise InputError(f"The samples have no column '{declared.column}' to slice by. {hint}")
        column = columns[declared.column]
        values = _samples_by_value(column)
        if declared.abs or declared.has_range:
            _require_numbers(declared, values)
        if declared.abs:
            values = _without_signs(values)
        if declared.name:
            parts[declared.name] = _chosen(declared, values)
        elif (
            _all_numbers(values) and len(values) > _MOST_NUMBERS and not isinstance(column, Mapping)
        ):
            parts |= _quarters(declared, values)
        else:
            parts |= _each_value(declared, values)
    return parts


def check_slices(
    slices: Iterable[Slice], metadata: Sequence[Mapping[str, Any]], *, labelled: bool
) -> None:
    """Refuse, before the run, a slice that each sample's `metadata` cannot give."""
    names = {name for row in metadata for name in row}
    # The values of the built-in columns are known only after the run.
    built_in: dict[str, Column] = {BRIGHTNESS: [], **({LABEL: []} if labelled else {})}
    parts_of(slices, {name: [row.get(name) for row in metadata] for name in names} | built_in)


def _samples_by_value(column: Column) -> dict[Any, list[int]]:
    samples: dict[Any, list[int]] = {}
    if isinstance(column, Mapping):
        for value, members in column.items():
            samples.setdefault(_plain(value), []).extend(members.tolist())
    else:
        for index, value in enumerate(column):
            samples.setdefault(_plain(value), []).append(index)
    samples.pop(None, None)
    return samples


def _plain(value: Any) -> int | float | str | None:
    """A number where the text spells one, so that 2, 2.0 and "2" are one value."""
    text = str(value).strip()
    if value is None or text.lower() in {"", "nan"}:
        return None
    if text.lower() in {"true", "false"}:
        return text.lower()
    if "_" in text:  # Python would read the date 2024_05 as one number
        return text
    if text.isdecimal():  # a long id is not rounded, and 007 keeps its zeros
        return int(text) if text == str(int(text)) else text
    try:
        number = float(text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() else number


def _require_numbers(declared: Slice, values: Mapping[Any, list[int]]) -> None:
    words = [value for value in values if isinstance(value, str) and not value.isdecimal()]
    if words:
        raise InputError(
            f"The slice {declared.name or declared.column} needs numbers, but the column "
            f"'{declared.column}' holds {abridge(words, 3)}. Choose its values with `in`."
        )


def _without_signs(values: Mapping[Any, list[int]]) -> dict[Any, list[int]]:
    sizes: dict[Any, list[int]] = {}
    for value, samples in values.items():
        sizes.setdefault(_plain(abs(float(value))), []).extend(samples)
    return sizes


def _chosen(declared: Slice, values: Mapping[Any, list[int]]) -> Part:
    if declared.among:
        chosen = [_plain(value) for value in declared.among]
        rule = " or ".join(map(str, chosen))
    else:
        low = -math.inf if declared.min is None else declared.min
        high = math.inf if declared.max is None else declared.max
        chosen = [value for value in values if low <= float(value) <= high]
        limits = {"at least": declared.min, "at most": declared.max}
        rule = " and ".join(f"{word} {at:g}" for word, at in limits.items() if at is not None)
    return _part(declared, rule, (values.get(value, []) for value in chosen))


def _all_numbers(values: Iterable[Any]) -> bool:
    return not any(isinstance(value, str) for value in values)


def _each_value(declared: Slice, values: Mapping[Any, list[int]]) -> dict[str, Part]:
    if len(values) > _MOST_SLICES:
        raise InputError(
            f"The column '{declared.column}' has {len(values):,} different values, which is too "
            "many for a slice each. Give the slice a `name`, and choose its values with `in`."
        )
    return {
        f"{_prefix(declared)}={value}": _part(declared, str(value), [values[value]])
        for value in sorted(values, key=None if _all_numbers(values) else str)
    }


def _quarters(declared: Slice, values: Mapping[Any, list[int]]) -> dict[str, Part]:
    """Ranges of a quantity that each hold about a quarter of the samples."""
    every = np.repeat(list(values), [len(samples) for samples in values.values()])
    quantiles = np.quantile(every, [0.25, 0.5, 0.75])
    # Round the edges to about a hundredth of the spread, so that a name says just what it holds.
    decimals = 2 - math.ceil(math.log10(np.ptp(quantiles) or np.ptp(every)))
    edges: list[Any] = [_plain(edge) for edge in np.unique(quantiles.round(decimals))]
    parts = {}
    for low, high in pairwise([-math.inf, *edges, math.inf]):
        if low == -math.inf:
            name, rule = f"{_prefix(declared)}<{high}", f"under {high}"
        elif high == math.inf:
            name, rule = f"{_prefix(declared)}>={low}", f"at least {low}"
        else:
            name, rule = f"{_prefix(declared)}={low}..{high}", f"at least {low} and under {high}"
        inside = [samples for value, samples in values.items() if low <= value < high]
        if inside:
            parts[name] = _part(declared, rule, inside)
    return parts


def _prefix(declared: Slice) -> str:
    return f"|{declared.column}|" if declared.abs else declared.column


def _part(declared: Slice, rule: str, groups: Iterable[list[int]]) -> Part:
    subject = f"{declared.column}, without its sign," if declared.abs else declared.column
    samples = np.unique(np.array([index for group in groups for index in group], np.intp))
    return Part(declared.column, f"{subject} is {rule}", samples)
