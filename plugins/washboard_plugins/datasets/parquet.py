"""Parquet tables, with their images inside them or beside them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets.csv import ColumnName, LabelTable

_SUFFIXES = (".parquet", ".pq")
_SPLITS = ("validation", "valid", "val", "test", "train")


class Parquet(LabelTable):
    """A Parquet table with a row for each image: its path, its bytes, or Hugging Face's struct."""

    name = "parquet"
    tasks = ("steering", "classification")

    path: wb.ExistingPath = Field(description="A file, or a folder of files with the same columns.")
    split: str | None = Field(None, description="In a folder, only the files of this split.")
    images: wb.ExistingPath | None = Field(
        None, description="The folder that paths start from. By default, the table's."
    )
    image_column: ColumnName = Field(None, description="A name or a position from 0.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        files = _files_in(path)
        if not files or files[0].suffix.lower() not in _SUFFIXES:
            return None
        splits = {_split_of(file, path) for file in files}
        held_out = next((split for split in _SPLITS if split in splits), None)
        return {"path": path} | ({"split": held_out} if len(splits) > 1 else {})

    def read(self) -> wb.Data:
        files = self._files()
        samples = [sample for file in files for sample in self._samples(file)]
        names = {sample.id for sample in samples}
        embedded = not all(isinstance(sample.image, Path) for sample in samples)
        if embedded and ("" in names or len(names) < len(samples)):
            samples = [replace(sample, id=str(row)) for row, sample in enumerate(samples)]
        return wb.Data(samples, self._facts(files))

    def _files(self) -> list[Path]:
        files = _files_in(self.path)
        if not files:
            raise wb.InputError(f"{self.path} holds no .parquet files. Check the path.")
        splits = {_split_of(file, self.path) for file in files}
        choices = tools.abridge(sorted(split or "(none)" for split in splits))
        if self.split is None and len(splits) > 1:
            raise wb.InputError(f"{self.path} holds the splits {choices}. Set `split` to one.")
        if self.split and self.split not in splits:
            raise wb.InputError(f"{self.path} has no split '{self.split}'. It has {choices}.")
        return [file for file in files if self.split in (None, _split_of(file, self.path))]

    def _samples(self, file: Path) -> Iterator[wb.Sample]:
        from washboard_plugins.datasets import _embedded

        finder = Finder(self.images or file.parent, file.parent)
        image = tools.Column.image(self.image_column)
        column = _embedded.picture_column(file, image)
        if column is None:
            for row in tools.read_table(file, {"image": image} | self.label_columns()):
                yield finder.sample_of(row)
            return
        rows = tools.read_table(file, self.label_columns())
        for row, (name, picture) in zip(rows, _embedded.pictures(file, column), strict=True):
            if picture is None:
                yield finder.sample_of(replace(row, cells=row.cells | {"image": name}))
            else:
                label, group = row.cells["label"], row.cells.get("group")
                name = PureWindowsPath(name).name
                yield wb.Sample(name, picture, label, group, row.place, row.metadata)

    def _facts(self, files: list[Path]) -> dict[str, Any]:
        from washboard_plugins.datasets import _embedded

        lists = {_embedded.class_names(file, self.label_columns()["label"]) for file in files}
        if len(lists) > 1:
            raise wb.InputError(
                f"{self.path}: its files number their classes differently. Point `path` at one."
            )
        classes = lists.pop()
        return {"classes": classes} if classes else {}


def _files_in(path: Path) -> list[Path]:
    return tools.list_images(path, _SUFFIXES) if path.is_dir() else [path]


def _split_of(file: Path, top: Path) -> str | None:
    """Hugging Face names a file `test-00000-of-00002.parquet`, or keeps it in a folder `test`."""
    words = [file.stem.partition("-")[0], *file.relative_to(top).parts[:-1]]
    return next((word for word in words if word in _SPLITS), None)
