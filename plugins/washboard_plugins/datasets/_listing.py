"""Puts samples that were found by listing folders into clips."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

import washboard as wb


def in_clips(samples: Sequence[wb.Sample], dataset: wb.Dataset) -> Sequence[wb.Sample]:
    """If the dataset is a `sequence`, each folder is a clip, and 9.jpg comes before 10.jpg."""
    if not dataset.sequence:
        return samples
    ordered = sorted(samples, key=lambda sample: (_folder(sample), _by_number(sample.id)))
    if len({_folder(sample) for sample in ordered}) < 2:
        return ordered
    return [replace(sample, group=_folder(sample)) for sample in ordered]


def _folder(sample: wb.Sample) -> str:
    return str(PurePosixPath(sample.id).parent)


def _by_number(name: str) -> list[str | float]:
    """Text and numbers in turn. A number with a fraction, such as a time, is one number."""
    pieces = re.split(r"(\d+(?:\.\d+)?)", name)
    return [
        (int(piece) if piece.isdecimal() else float(piece)) if index % 2 else piece
        for index, piece in enumerate(pieces)
    ]
