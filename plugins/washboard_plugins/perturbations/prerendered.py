"""Conditions whose images the user already has."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, islice
from pathlib import Path, PurePosixPath
from typing import Self

from pydantic import Field, model_validator

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder


@dataclass(frozen=True)
class _Level:
    images: Finder
    suffix: str

    def stem(self, sample: str) -> str:
        """Return a sample's file name without its extension. Dots as in `beta_0.02` stay."""
        path = PurePosixPath(sample)
        is_image = path.suffix.lower() in tools.IMAGE_SUFFIXES
        return f"{path.with_suffix('') if is_image else path}{self.suffix}"

    def file(self, sample: str) -> Path | None:
        with tools.located(self.images.folder):
            return self.images.find(self.stem(sample), self.stem(sample) + Path(sample).suffix)

    def missing(self, samples: Sequence[str]) -> wb.InputError:
        folder = self.images.folder
        files = tools.list_images(folder)
        there = f"files such as '{files[0].relative_to(folder).as_posix()}'" if files else "none"
        return wb.InputError(
            f"{folder}: no image for {len(samples)} of the samples: {tools.abridge(samples, 3)}. "
            f"Looked for '{self.stem(samples[0])}' with any image extension, and the folder has "
            f"{there}. Add the images, or correct `path`, `subfolders` or `suffixes`."
        )


class Prerendered(wb.Perturbation):
    """Images that you already have, such as the released ImageNet-C or a foggy copy of a dataset.

    Each sample's image has the same relative path as its clean one, with any extension.
    """

    name = "prerendered"
    levels = (1,)
    levels_only = True
    replaces_image = True
    unit = "level"

    path: wb.ExistingPath = Field(description="The folder. Its name names the conditions.")
    subfolders: tuple[str, ...] | None = Field(
        None,
        min_length=1,
        description="One for each level. By default 1, 2, 3... if `path` holds just those.",
    )
    suffixes: tuple[str, ...] = Field(
        ("",),
        min_length=1,
        description="What follows a sample's name in a file's: one, or one for each level.",
    )

    @model_validator(mode="after")
    def _folders_exist(self) -> Self:
        if not self.path.is_dir():
            raise ValueError(f"{self.path} is a file. Give the folder of images")
        for level in self._levels:
            if not level.images.folder.is_dir():
                raise ValueError(f"{level.images.folder} is not a folder. Correct `subfolders`")
        return self

    @cached_property
    def _levels(self) -> list[_Level]:
        folders, suffixes = self.subfolders or self._numbered() or (".",), self.suffixes
        count = max(len(folders), len(suffixes))
        if {len(folders), len(suffixes)} - {1, count}:
            raise ValueError(
                f"there are {len(folders)} subfolders but {len(suffixes)} suffixes. "
                "Give one suffix, or one for each"
            )
        pairs = islice(zip(cycle(folders), cycle(suffixes)), count)
        return [_Level(Finder(self.path / folder), suffix) for folder, suffix in pairs]

    def _numbered(self) -> tuple[str, ...]:
        names = {path.name for path in self.path.glob("[!.]*/") if path.is_dir()}
        numbers = tuple(str(number) for number in range(1, len(names) + 1))
        return numbers if names == set(numbers) else ()

    def standard_levels(self) -> tuple[float, ...]:
        return tuple(range(1, len(self._levels) + 1))

    def default_name(self) -> str:
        return self.path.name

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        for level in self._levels:
            files = {sample: level.file(sample) for sample in samples}
            absent = [sample for sample, file in files.items() if file is None]
            if absent:
                raise level.missing(absent)
            owners: dict[Path | None, str] = {}
            for sample, file in files.items():
                if owners.setdefault(file, sample) != sample:
                    raise wb.InputError(
                        f"{file} would stand for both '{owners[file]}' and '{sample}'. "
                        "Give each its own file, with the sample's extension."
                    )

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        for scene in scenes:
            if scene.warps or scene.delta is not None:
                raise wb.InputError(
                    f"{self.path}: these images would undo the steps before them. "
                    "Put them first in the chain."
                )
            for level in strengths:
                yield scene.showing(self._read(scene, int(level))) if level else scene

    def _read(self, scene: wb.Scene, number: int) -> wb.Image:
        level = self._levels[number - 1]
        file = level.file(scene.id)
        if file is None:
            raise level.missing([scene.id])
        image = tools.read_image(file)
        if image.shape != scene.image.shape:
            found, clean = (f"{each.shape[1]}x{len(each)}" for each in (image, scene.image))
            raise wb.InputError(
                f"{file} is {found}, but the clean frame of '{scene.id}' is {clean}. These images "
                "are used as they are: set the dataset's `resize` and `crop` to give their size "
                "(256 and 224 for the released ImageNet-C), or save them at the frame's size."
            )
        return image
