"""Images without labels."""

from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._listing import in_clips
from washboard_plugins.datasets._video import frames_of, is_video


class Images(wb.Dataset):
    """A folder of images or a video, with no labels. It is scored by `consistency`."""

    name = "images"
    known_keys = ("unit", "classes", "ignore")  # these describe labels

    path: wb.ExistingPath = Field(description="A folder, a video, or one image.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        if path.is_dir():
            has_table = any(path.glob("*.parquet"))  # which is likely to hold their labels
            return {"path": path} if tools.list_images(path) and not has_table else None
        is_image = path.suffix.lower() in tools.IMAGE_SUFFIXES
        return {"path": path} if is_image or is_video(path) else None

    def read(self) -> wb.Data:
        if self.path.is_dir():
            files = tools.list_images(self.path)
            samples = [wb.Sample(file.relative_to(self.path).as_posix(), file) for file in files]
            return wb.Data(in_clips(samples, self))
        if self.path.suffix.lower() in tools.IMAGE_SUFFIXES:
            return wb.Data([wb.Sample(self.path.name, self.path)])
        return wb.Data([frame.sample() for frame in frames_of(self.path)], sequence=True)
