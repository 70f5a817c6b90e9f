"""What the formats that list folders share: splits, and clips of frames."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import washboard as wb
from washboard import tools

HELD_OUT = ("val", "valid", "validation", "test")
"""The splits to evaluate on, the likeliest first."""


def held_out(folder: Path) -> Path:
    """Return the subfolder of a held-out split or of the only split, or else the folder itself."""
    has_only_train = list(folder.glob("[!._]*/")) == [folder / "train"]
    splits = ("train",) if has_only_train else HELD_OUT
    return next((folder / split for split in splits if (folder / split).is_dir()), folder)


def refuse_mixed_splits(folder: Path, samples: Sequence[wb.Sample]) -> None:
    """Scoring the training images along with the others would flatter the model."""
    names = {part for sample in samples for part in sample.id.lower().split("/")[:-1][:2]}
    splits = sorted(names & {"train", *HELD_OUT})
    if "train" in splits and len(splits) > 1:
        raise wb.InputError(
            f"{folder} holds the splits {tools.abridge(splits)}. Point the dataset at the one to "
            "test on."
        )


def in_clips(samples: Sequence[wb.Sample], dataset: wb.Dataset) -> Sequence[wb.Sample]:
    """If the dataset is a `sequence`, each folder is a clip, and 9.jpg comes before 10.jpg."""
    if not dataset.sequence:
        return samples
    ordered = sorted(samples, key=lambda sample: (_folder(sample), by_number(sample.id)))
    if len({_folder(sample) for sample in ordered}) < 2:
        return ordered
    return [replace(sample, group=_folder(sample)) for sample in ordered]


def _folder(sample: wb.Sample) -> str:
    return str(PurePosixPath(sample.id).parent)


def by_number(name: str) -> list[str | float]:
    """A sort key by which 9 comes before 10. A number with a fraction, such as a time, is one."""
    pieces = re.split(r"(\d+(?:\.\d+)?)", name)
    return [
        (int(piece) if piece.isdecimal() else float(piece)) if index % 2 else piece
        for index, piece in enumerate(pieces)
    ]
