"""Slices as a suite declares them."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field, StrictBool, model_validator

from washboard.api.options import Options
from washboard.errors import InputError
from washboard.suite.validation import build
from washboard.suite.yaml_reading import where


class Slice(Options):
    """Samples to score on their own. With only a `column`, there is a slice for each value."""

    column: str = Field(description="A metadata column, `label` or `brightness`.")
    name: str | None = Field(None, min_length=1, description="Its name in results and gates.")
    min: float | None = Field(None, description="The lowest value that is in the slice.")
    max: float | None = Field(None, description="The highest value that is in the slice.")
    among: tuple[StrictBool | str, ...] | None = Field(
        None, alias="in", min_length=1, description="The values that are in the slice."
    )
    abs: bool = Field(False, description="Take each value without its sign.")

    @model_validator(mode="after")
    def _can_hold_samples(self) -> Self:
        if self.has_range and self.among:
            raise ValueError("give `in`, or `min` and `max`, not both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("its `min` is above its `max`")
        if (self.has_range or self.among) and not self.name:
            raise ValueError("give it a `name`")
        if self.name and not (self.has_range or self.among):
            raise ValueError("say which samples it holds, with `min`, `max` or `in`")
        return self

    @property
    def has_range(self) -> bool:
        return self.min is not None or self.max is not None

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, by_alias=True)


def read_slices(entries: Any) -> tuple[Slice, ...]:
    if not isinstance(entries, Sequence) or isinstance(entries, str):
        raise InputError(f"{where(entries)}: `slices` is a list, such as [weather].")
    slices: dict[str, Slice] = {}
    for entry in entries:
        keys = {"column": entry} if isinstance(entry, str) else entry
        declared = build(Slice, keys, "a slice", near=entry)
        name = declared.name or str(declared)
        if slices.setdefault(name, declared) != declared:
            raise InputError(f"{where(entry)}: two slices are named {name}. Rename one.")
    return tuple(slices.values())
