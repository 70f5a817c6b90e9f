"""The options of `drive`, which are those of `run`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import washboard as wb
from washboard import tools
from washboard_plugins.drive.report import DrivePage
from washboard_plugins.drive.simulator import Simulator
from washboard_plugins.drive.task import Driving
from washboard_plugins.tasks.steering.task import Steering


class Drive(wb.Run):
    """Let a steering model drive, and count how often it leaves its lane. It resumes as `run` does."""

    name = "drive"
    suite_keys = Simulator

    @classmethod
    def section_options(cls) -> list[str]:
        return []

    def read_suite(self) -> "wb.Suite":
        """The suite with the task `driving`, and without a list of metrics that is for `run`."""
        document, changes = self.document(), [f"task.type={Driving.name}"]
        task = _type_of(document.get("task") or Driving.name)
        if task not in (Steering.name, Driving.name):
            raise wb.InputError(f"`drive` is for steering models, not for {task}. Use `run`.")
        ours = {metric.name for metric in Driving.default_metrics}
        if task == Steering.name and ours.isdisjoint(map(_type_of, document.get("metrics") or ())):
            changes.append("metrics=[]")
        return wb.Run.read_suite(self.model_copy(update={"set": [*self.set, *changes]}))

    def folder(self, name: str, fingerprint: str | None) -> Path:
        return super().folder(f"{name}-{self.name}", fingerprint)

    def show(self, result: "wb.Results") -> int:
        code = super().show(result)
        tools.say(f"Paths and clip: {Path(str(result.folder), DrivePage.file)}")
        return code


def _type_of(section: Any) -> str:
    return str(section.get("type") if isinstance(section, Mapping) else section)
