"""Reads a recording's clock and speed, and finds its unbroken stretches."""

import math
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np

import washboard as wb
from washboard import tools

_LONGEST_STEP, _SHORTEST_STEP = 0.5, 0.002  # seconds
_GAP = 2.5  # usual steps, so that one lost frame is no gap


def column_of(recording: "wb.Plan", name: str, key: str) -> wb.Array:
    """A column's numbers. The column of image names will do, as frames are often named by time."""
    images = getattr(recording.suite.dataset.dataset, "image_column", None)
    names_images = name == images if images else name in tools.Column.image(None).usual
    numbers = []
    for sample in recording.samples:
        if name in sample.metadata:
            cell = sample.metadata[name]
        elif names_images:
            path = PurePosixPath(sample.id)
            cell = path.stem if path.suffix.lower() in tools.IMAGE_SUFFIXES else path.name
        else:
            hint = tools.suggest(name, sample.metadata) if sample.metadata else "Add it."
            raise wb.InputError(
                f"`{key}` names the column '{name}', which the dataset lacks. {hint}"
            )
        try:
            number = float(math.nan if cell is None else cell)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise wb.InputError(
                f"{sample.place or sample.id}: `{key}` needs a number in the column '{name}', not "
                f"{cell or ''!r}. Correct it, or remove the row."
            )
        numbers.append(number)
    return np.array(numbers)


def stretches(times: wb.Array, groups: Sequence[str | None]) -> list[tuple[wb.Array, wb.Array]]:
    """The positions of each unbroken stretch, and the seconds from each of its frames to the next."""
    steps = np.diff(times)
    usual = float(np.median(steps)) if len(steps) else 0
    if not _SHORTEST_STEP <= usual <= _LONGEST_STEP:
        raise wb.InputError(
            f"the frames are usually {usual:.3g} s apart, and driving needs {_SHORTEST_STEP} to "
            f"{_LONGEST_STEP} s. Check `time_unit` or `fps`, and that the dataset holds consecutive "
            "frames in order."
        )
    labels = np.array(groups, object)
    breaks = (steps < 0) | (steps > _GAP * usual) | (labels[1:] != labels[:-1])
    durations = np.append(np.where(breaks, usual, steps), usual)
    parts = np.split(np.arange(len(times)), np.flatnonzero(breaks) + 1)
    return [(positions, durations[positions]) for positions in parts]
