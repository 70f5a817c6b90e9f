"""Images without labels."""

import mimetypes
from pathlib import Path
from typing import Any

from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._listing import in_clips
from washboard_plugins.datasets._video import frames_of


class Images(wb.Dataset):
    """A folder of images or a video, with no labels. It is scored by `consistency`."""

    name = "images"
    settles = ("unit", "classes", "ignore")  # these describe labels

    path: wb.ExistingPath = Field(description="A folder, a video, or one image.")

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        is_media = (mimetypes.guess_type(path)[0] or "").startswith(("video", "image"))
        return {"path": path} if is_media or (path.is_dir() and tools.list_images(path)) else None

    def read(self) -> wb.Data:
        if self.path.is_dir():
            files = tools.list_images(self.path)
            samples = [wb.Sample(file.relative_to(self.path).as_posix(), file) for file in files]
            return wb.Data(in_clips(samples, self))
        if self.path.suffix.lower() in tools.IMAGE_SUFFIXES:
            return wb.Data([wb.Sample(self.path.name, self.path)])
        return wb.Data([frame.sample() for frame in frames_of(self.path)], sequence=True)
