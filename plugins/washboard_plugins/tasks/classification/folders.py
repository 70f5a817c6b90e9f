"""A folder for each class."""

from pathlib import Path
from typing import Any

import washboard as wb
from washboard import tools
from washboard_plugins.datasets._listing import HELD_OUT, held_out, in_clips


class Folders(wb.Dataset):
    """A folder of images for each class, named by its name, its index or its WordNet id."""

    name = "folders"
    tasks = ("classification",)

    path: wb.ExistingPath

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        path = held_out(path)
        classes = {
            image.parent.name for image in tools.list_images(path) if image.parent.parent == path
        }
        has_other_labels = classes & {"images", "JPEGImages"}
        return {"path": path} if len(classes) > 1 and not has_other_labels else None

    def read(self) -> wb.Data:
        files = [file.relative_to(self.path) for file in tools.list_images(self.path)]
        if not files:
            raise wb.InputError(f"{self.path} holds no images. Check the path.")
        loose = [file for file in files if len(file.parts) == 1]
        if loose:
            raise wb.InputError(
                f"{self.path}: {tools.abridge(loose, 3)} must be in a class's folder. For images "
                "that are not sorted so, use a `csv` dataset."
            )
        samples = [wb.Sample(file.as_posix(), self.path / file, file.parts[0]) for file in files]
        # An empty folder is still a class, and holds its place in the order.
        names = {path.name for path in self.path.glob("[!.]*/") if path.is_dir()}
        names -= {"__MACOSX"}  # which unzipping a Mac's archive leaves
        if "train" in names and names <= {"train", *HELD_OUT} and len(files[0].parts) > 2:
            raise wb.InputError(
                f"{self.path} holds the splits {tools.abridge(sorted(names))}, not classes. Point "
                "`path` at the one to test on."
            )
        return wb.Data(in_clips(samples, self), {"classes": tuple(sorted(names))})
