"""Reports: the outputs of a finished run."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from washboard.api.plugin import Plugin
from washboard.tools.files import write_file

if TYPE_CHECKING:
    from washboard.results import Results


class Report(Plugin):
    """One output of a run. For a file in the run's folder, name it and define `render`."""

    kind = "report"
    file: ClassVar[str] = ""
    """The name of its file, if it has one."""
    automatic: ClassVar[bool] = True
    """Whether every run writes it. If not, `--report NAME` asks for it."""
    linked_from: ClassVar[str] = ""
    """The name of a task whose runs link to this file from their `report.html`."""

    def check(self) -> None:
        """Raise `InputError`, before the run starts, if this could not be written."""

    def render(self, results: "Results") -> str | bytes | None:
        """The file's content, or None if these results call for no file."""
        raise NotImplementedError(f"{type(self).__name__} must define render()")

    def write(self, results: "Results", folder: Path) -> None:
        """Override this for an output that is no file, such as an upload."""
        content = self.render(results)
        if content is not None:
            write_file(folder / self.file, content)
