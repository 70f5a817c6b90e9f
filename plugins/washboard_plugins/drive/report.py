"""The report of a drive. It imports its code only when it is written."""

from typing import ClassVar

import washboard as wb
from washboard_plugins.drive.task import Driving


class DrivePage(wb.Report):
    """A page with a drive's paths and a clip of its worst episode. Other runs have none."""

    name = "drive"
    file = "drive.html"
    linked_from: ClassVar[str] = Driving.name

    def render(self, results: "wb.Results") -> str | None:
        if results.task != Driving.name:
            return None
        from washboard_plugins.drive._page import drive_page

        return drive_page(results)
