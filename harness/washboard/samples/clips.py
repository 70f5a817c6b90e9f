"""Tells a sequence's clips apart, so that no model's memory and no codec runs across a cut."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from washboard.api.dataset import Sample

_CLIP_COLUMN = re.compile(r"_?(clip|video|drive|episode|recording|session)([_ ]?(id|name))?", re.I)
_NUMBERED = re.compile(r"(?P<prefix>.*?)(?P<number>\d+)(\.[a-zA-Z]\w*)?")


def clip_names(samples: Sequence[Sample], every: int) -> list[str]:
    """Name each frame's clip. `every` is the step from one frame to the next.

    Groups decide where there are any. Otherwise a column such as `clip` does, or else names whose
    count starts anew, as `b_000.png` does after `a_099.png`, or else the frames' folders.
    """
    if any(sample.group for sample in samples):
        return [str(sample.group or "") for sample in samples]
    names = _by_column(samples) or _by_count(samples, every) or _by_folder(samples)
    return names or [""] * len(samples)


def _by_column(samples: Sequence[Sample]) -> list[str] | None:
    for column in filter(_CLIP_COLUMN.fullmatch, samples[0].metadata):
        names = [str(sample.metadata.get(column)) for sample in samples]
        if _are_clips(names):
            return names
    return None


def _by_count(samples: Sequence[Sample], every: int) -> list[str] | None:
    """A time of day also ends in a number, but that does not count up from 0 or 1 in even steps."""
    prefixes, latest = [], dict[str, int]()
    for sample in samples:
        match = _NUMBERED.fullmatch(sample.id)
        if match is None:
            return None
        prefix, number = match["prefix"], int(match["number"])
        expected = [latest[prefix] + every] if prefix in latest else range(every + 1)
        if number not in expected:
            return None
        latest[prefix] = number
        prefixes.append(prefix)
    return prefixes if _are_clips(prefixes) else None


def _by_folder(samples: Sequence[Sample]) -> list[str] | None:
    folders = [str(PurePosixPath(sample.id).parent) for sample in samples]
    return folders if _are_clips(folders) else None


def _are_clips(names: Sequence[str]) -> bool:
    """Whether there are several names, with several frames to a name."""
    return 1 < len(set(names)) <= len(names) / 2
