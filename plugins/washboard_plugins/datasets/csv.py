"""A table of images and labels."""

from pathlib import Path
from typing import Any

from pydantic import Field, NonNegativeInt

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._finder import Finder

ColumnName = NonNegativeInt | str | None


class LabelTable(wb.Dataset):
    """What the formats with a table of labels share."""

    label_column: ColumnName = Field(
        None,
        description="A name or a position from 0. By default: "
        f"{', '.join(tools.Column.label(None).usual)}.",
    )
    group_column: ColumnName = Field(
        None, description="Rows that share this, such as one drive, are resampled together."
    )

    def label_columns(self) -> dict[str, tools.Column]:
        return {
            "label": tools.Column.label(self.label_column),
            "group": tools.Column("group_column", self.group_column, required=False),
        }


class Csv(LabelTable):
    """A table with a row for each image."""

    name = "csv"
    tasks = ("steering", "classification")

    path: wb.ExistingPath
    images: wb.ExistingPath | None = Field(None, description="By default, the table's folder.")
    image_column: ColumnName = Field(
        None, description="A name or a position from 0. The cells may leave out the extension."
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        # Roboflow's `_classes.csv` and `_annotations.csv` have no row of one label for each image.
        files = [path] if path.is_file() else list(path.glob("[!._]*"))
        tables = [file for file in files if file.suffix.lower() in {".csv", ".tsv"}]
        if path.is_file() and path.suffix.lower() == ".txt" and _lists_labels(path):
            tables = [path]
        if len(tables) != 1 or tables[0].name in {"driving_log.csv", "data.txt"}:
            return None
        if not _lists_labels(tables[0]) and path.is_dir():  # it may be only metadata
            return None
        folders = {image.parent for image in tools.list_images(tables[0].parent)}
        return {"path": tables[0]} | ({"images": folders.pop()} if len(folders) == 1 else {})

    def read(self) -> wb.Data:
        columns = {"image": tools.Column.image(self.image_column)}
        rows = tools.read_table(self.path, columns | self.label_columns(), ("image", "label"))
        finder = Finder(self.images or self.path.parent, self.path.parent)
        return wb.Data([finder.sample_of(row) for row in rows])


def _lists_labels(file: Path) -> bool:
    columns = {"image": tools.Column.image(None), "label": tools.Column.label(None)}
    try:
        return bool(tools.read_table(file, columns, ("image", "label")))
    except wb.InputError:
        return False
