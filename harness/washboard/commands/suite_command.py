"""The base of the commands that work on a suite."""

import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PositiveInt

from washboard.api.command import Command, Flag

if TYPE_CHECKING:
    from washboard.plan import Plan
    from washboard.running.settings import Settings


class SuiteCommand(Command):
    """A command with the options that choose a suite, its samples and how to use the machine."""

    arguments = ("suite",)

    suite: Any = Field(description="A suite's path, or a bundled name.")
    out: Path | None = Field(None, description="The output folder. By default, under reports/.")
    set: Annotated[list[str], Flag(metavar="KEY.PATH=VALUE")] = Field(
        [], description="Change a key of the suite."
    )
    limit: PositiveInt | None = Field(None, description="Take this many samples, spread evenly.")
    workers: PositiveInt | None = Field(None, description="Threads. By default, one a core.")
    batch_size: PositiveInt | None = Field(None, description="Images in one call of the model.")
    device: str = Field("auto", description="auto, cpu, cuda, cuda:1, mps...")
    model: Annotated[Any, Flag(python_only=True)] = Field(
        None, description="In place of the suite's: a torch module, a function, or a section."
    )
    dataset: Annotated[Any, Flag(python_only=True)] = Field(
        None, description="In place of the suite's: images, (image, label) pairs, or a section."
    )
    progress: Annotated[bool, Flag(python_only=True)] = Field(
        True, description="Whether to show a progress bar."
    )

    def plan(self) -> "Plan":
        """Read the suite and its dataset."""
        from washboard.plan import Plan
        from washboard.suite.suite import load_suite

        suite = load_suite(
            self.suite,
            overrides=self.set,
            plugins=self.plugins,
            model=self.model,
            dataset=self.dataset,
        )
        return Plan.read(suite).limited(self.limit)

    @property
    def settings(self) -> "Settings":
        from washboard.running.settings import Settings

        return Settings(self.workers, self.batch_size, self.device, self.progress)

    def shared_options(self) -> dict[str, Any]:
        """The options above but `out`, for another command on the same suite."""
        names = self.model_fields_set & SuiteCommand.model_fields.keys()
        return {name: getattr(self, name) for name in names - {"out"}}

    def folder(self, name: str, fingerprint: str | None) -> Path:
        """`out`, or else a folder under reports. Without a fingerprint, it is a new one."""
        if self.out is not None:
            return self.out.expanduser()
        return Path("reports") / f"{name}-{(fingerprint or uuid.uuid4().hex)[:10]}"
