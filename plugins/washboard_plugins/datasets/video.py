"""A video with a table of labels."""

from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._video import frames_of, is_video
from washboard_plugins.datasets.csv import ColumnName, LabelTable


class Video(LabelTable):
    """A video, and a table with a row for each frame or with the frames' numbers."""

    name = "video"
    tasks = ("steering", "classification")

    path: wb.ExistingPath
    labels: wb.ExistingPath
    frame_column: ColumnName = Field(None, description="By default `frame`, if there is one.")
    first_frame: int | None = Field(None, description="That column's number for the first frame.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        table = path.with_suffix(".csv")
        return {"path": path, "labels": table} if is_video(path) and table.exists() else None

    def read(self) -> wb.Data:
        usual = ("frame", "frame_index", "frame_number")
        frame = tools.Column("frame_column", self.frame_column, usual, required=False)
        rows = tools.read_table(self.labels, self.label_columns() | {"frame": frame})
        frames = frames_of(self.path)
        if rows and "frame" in rows[0].cells:
            indexes = self._indexes([(row.place, row.cells["frame"]) for row in rows], len(frames))
        elif len(rows) == len(frames):
            indexes = list(range(len(frames)))
        else:
            raise wb.InputError(
                f"{self.labels} has {len(rows)} rows for the {len(frames)} frames of {self.path}. "
                "Give a row for each frame, or a `frame` column."
            )
        samples = [
            frames[index].sample(row)
            for index, row in sorted(zip(indexes, rows, strict=True), key=lambda pair: pair[0])
        ]
        return wb.Data(samples, sequence=True)

    def _indexes(self, cells: list[tuple[str, str]], count: int) -> list[int]:
        for place, cell in cells:
            if not cell.isdecimal():
                raise wb.InputError(f"{place}: '{cell}' is not a frame's number. Correct it.")
        numbers, first = [int(cell) for _, cell in cells], self.first_frame
        if first is None:
            if min(numbers) > 0 and max(numbers) < count:
                raise wb.InputError(
                    f"{self.labels}: its frames could be counted from 0 or from 1. "
                    "Set `first_frame`."
                )
            first = min(*numbers, 1)
        for (place, _), number in zip(cells, numbers, strict=True):
            if not 0 <= number - first < count:
                raise wb.InputError(
                    f"{place}: {self.path.name} has frames {first} to {first + count - 1}, "
                    f"not {number}. Check that the table belongs to this video."
                )
        return [number - first for number in numbers]
