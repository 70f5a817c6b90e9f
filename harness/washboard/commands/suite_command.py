"""The base of the commands that work on a suite."""

import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager
from functools import reduce
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, PositiveInt

from washboard.api.command import Command, Flag

if TYPE_CHECKING:
    from washboard.plan import Plan
    from washboard.running.engine import Engine
    from washboard.running.recording import Recorder
    from washboard.running.settings import Settings
    from washboard.suite.suite import Suite


class SuiteCommand(Command):
    """A command with the options that choose a suite, its samples and how to use the machine."""

    arguments: ClassVar[tuple[str, ...]] = ("suite",)

    suite: Any = Field(description="A suite's path, or a bundled name.")
    out: Path | None = Field(None, description="The output folder. By default, under reports/.")
    set: Annotated[list[str], Flag(metavar="KEY.PATH=VALUE")] = Field(
        [], description="Change a key of the suite."
    )
    limit: PositiveInt | None = Field(None, description="Take this many samples, spread evenly.")
    workers: PositiveInt | None = Field(None, description="Threads. By default, one a core.")
    batch_size: PositiveInt | None = Field(None, description="Images in one call of the model.")
    device: str = Field("auto", description="auto, cpu, cuda, cuda:1, mps...")
    reuse: bool = Field(
        False, description="Your word that a model which runs your code has not changed."
    )
    model: Annotated[Any, Flag(python_only=True)] = Field(
        None, description="In place of the suite's: a torch module, a function, or a section."
    )
    dataset: Annotated[Any, Flag(python_only=True)] = Field(
        None, description="In place of the suite's: images, (image, label) pairs, or a section."
    )
    progress: Annotated[bool, Flag(python_only=True)] = Field(
        True, description="Whether to show a progress bar."
    )

    @classmethod
    def section_options(cls) -> list[str]:
        taken = SuiteCommand.model_fields | (cls.suite_keys.model_fields if cls.suite_keys else {})
        return [name for name in cls.model_fields if name not in taken]

    @classmethod
    def create(cls, options: Mapping[str, Any]) -> Self:
        """Options that are not given come from the command's section in the suite."""
        if cls.suite_keys is None or "suite" not in options:
            return super().create(options)
        changes = options.get("set", ())
        changes = [changes] if isinstance(changes, str) else list(changes)
        section = _document(options["suite"], changes).get(cls.name)
        section = section if isinstance(section, Mapping) else {}
        written = {name: section[name] for name in cls.section_options() if name in section}
        return super().create({**written, **options, "set": changes})

    def document(self) -> dict[Any, Any]:
        """The suite's keys as they are written, with those that it inherits and `--set`."""
        return _document(self.suite, self.set)

    def read_suite(self) -> "Suite":
        from washboard.suite.suite import load_suite

        return load_suite(
            self.suite,
            overrides=self.set,
            plugins=self.plugins,
            model=self.model,
            dataset=self.dataset,
        )

    def plan(self) -> "Plan":
        """Read the suite and its dataset."""
        from washboard.plan import Plan

        return Plan.read(self.read_suite()).limited(self.limit)

    @property
    def settings(self) -> "Settings":
        from washboard.running.settings import Settings

        return Settings(self.workers, self.batch_size, self.device, self.progress)

    def engine(
        self, plan: "Plan | None" = None, *, model_optional: bool = False
    ) -> "AbstractContextManager[Engine]":
        """Load the model for a plan, or for the suite's own. Use it in a `with` statement."""
        from washboard.running.engine import Engine

        return Engine.open(plan or self.plan(), self.settings, model_optional=model_optional)

    def recorder(self, engine: "Engine", *outputs: str) -> "AbstractContextManager[Recorder]":
        """Claim the output folder, whose records resume. `outputs` are the files to be written."""
        from washboard.running.recording import Recorder

        folder = self.folder(
            f"{engine.plan.suite.name}-{self.name.replace(' ', '-')}", self.key(engine)
        )
        return Recorder.open(engine, folder, self.name, reuse=self.reuse, outputs=outputs)

    def key(self, engine: "Engine") -> str | None:
        """What names the default folder: the model, and how the command was called.

        The samples and a suite file's conditions are left out, so that added ones find the rest.
        """
        from washboard.tools.fingerprint import digest

        plan, suite = engine.plan, engine.plan.suite
        given_as_object = suite.dataset.dataset.name == "object"
        data = plan.fingerprint if given_as_object else suite.dataset.as_written()
        source = str(suite.file) if suite.file else [condition.id for condition in suite.conditions]
        if engine.model_fingerprint is None or data is None:
            return None
        return digest(engine.model_fingerprint, data, source, suite.seed, self.limit, self.set)

    def shared_options(self) -> dict[str, Any]:
        """The options above but `out`, for another command on the same suite."""
        names = self.model_fields_set & SuiteCommand.model_fields.keys()
        return {name: getattr(self, name) for name in names - {"out"}}

    def folder(self, name: str, fingerprint: str | None) -> Path:
        """`out`, or else a folder under reports. Without a fingerprint, it is a new one."""
        if self.out is not None:
            return self.out.expanduser()
        return Path("reports") / f"{name}-{(fingerprint or uuid.uuid4().hex)[:10]}"


def _document(suite: Any, changes: list[str]) -> dict[Any, Any]:
    from washboard.suite.document import assign
    from washboard.suite.suite import read_document

    return reduce(assign, changes, read_document(suite)[1])
