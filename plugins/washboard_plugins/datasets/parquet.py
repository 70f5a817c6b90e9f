"""Parquet tables, with their images inside them or beside them."""

from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder
from washboard_plugins.datasets._listing import HELD_OUT
from washboard_plugins.datasets._records import RecordTable, class_facts, joined

_SUFFIXES = (".parquet", ".pq")
_SPLITS = (*HELD_OUT, "train")


class Parquet(RecordTable):
    """A Parquet table with a row for each image: its path, its bytes, or Hugging Face's struct."""

    name = "parquet"

    path: wb.ExistingPath = Field(description="A file, or a folder of files with the same columns.")
    split: str | None = Field(None, description="In a folder, only the files of this split.")
    images: wb.ExistingPath | None = Field(
        None, description="The folder that paths start from. By default, the table's."
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        files = _files_in(path)
        if not files or files[0].suffix.lower() not in _SUFFIXES:
            return None
        splits = {_split_of(file, path) for file in files}
        known = [split for split in _SPLITS if split in splits]
        return {"path": path} | ({"split": known[0]} if len(splits) > 1 else {})

    def read(self) -> wb.Data:
        parts = [self._read_file(file) for file in self._files()]
        if any(part.facts != parts[0].facts for part in parts):
            raise wb.InputError(
                f"{self.path}: its files number their classes differently. Point `path` at one."
            )
        samples = [sample for part in parts for sample in part.samples]
        names = {sample.id for sample in samples}
        embedded = not all(isinstance(sample.image, Path) for sample in samples)
        # Where the stored names cannot tell the images apart, the rows' numbers do.
        if embedded and ("" in names or len(names) < len(samples)):
            samples = [replace(sample, id=str(row)) for row, sample in enumerate(samples)]
        return wb.Data(samples, parts[0].facts)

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

    def _read_file(self, file: Path) -> wb.Data:
        from washboard_plugins.datasets import _embedded

        header, stored, features = _embedded.columns_of(file)
        with tools.located(file):
            image, label_names = self.image_name(header, stored), self.label_names(header)
        # The table reader keeps the cells of `label`, and of any list, as they are.
        roles = {name: f"label {name}" if len(label_names) > 1 else "label" for name in label_names}
        plain = {
            name: role for name, role in (roles | {image: "image"}).items() if name not in stored
        }
        columns = {role: tools.Column(role, name) for name, role in plain.items()}
        rows = tools.read_table(file, columns | {"group": self.label_columns()["group"]})
        masks = {name: _embedded.pictures(file, name) for name in label_names if name in stored}
        if image in stored:
            pictures = _embedded.pictures(file, image)
        else:
            pictures = [(row.cells["image"], None) for row in rows]
        if not all(isinstance(path, str) for path, _ in pictures):
            raise wb.InputError(
                f"{file}: the column '{image}' holds neither paths nor the bytes of image "
                "files. Set `image_column` to one that does."
            )
        finder, samples = Finder(self.images or file.parent, file.parent), []
        for at, (row, (path, content)) in enumerate(zip(rows, pictures, strict=True)):
            labels = {name: row.cells.get(role) for name, role in roles.items()}
            for name, column in masks.items():
                mask_path, mask_content = column[at]
                with tools.located(row.place):
                    labels[name] = mask_content or finder.image(mask_path)
            label = joined(labels)
            if content:
                sample = wb.Sample(PureWindowsPath(path).name, content, label, place=row.place)
            else:
                sample = finder.sample(path, label, row.place)
            samples.append(replace(sample, group=row.cells.get("group"), metadata=row.metadata))
        return wb.Data(samples, class_facts(features, label_names))


def _files_in(path: Path) -> list[Path]:
    return tools.list_images(path, _SUFFIXES) if path.is_dir() else [path]


def _split_of(file: Path, top: Path) -> str | None:
    """Hugging Face names a file `test-00000-of-00002.parquet`, or keeps it in a folder `test`."""
    words = [file.stem.partition("-")[0], *file.relative_to(top).parts[:-1]]
    return next((word for word in words if word in _SPLITS), None)
