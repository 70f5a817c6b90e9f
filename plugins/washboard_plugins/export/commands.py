"""The options of `preview` and `export`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

import washboard as wb
from washboard import tools

STAMP = ".fingerprint"
"""The file in a condition's folder that says whose pixels it holds."""


class Perturbing(wb.SuiteCommand):
    """A command that needs a model only for the conditions that do, such as attacks."""

    panel = "Evaluate"

    conditions: Annotated[list[str], wb.Flag("--condition", "PATTERN")] = Field(
        [], description="Only these conditions, such as fog/3 or 'blur/*'."
    )

    def chosen(self, plan: "wb.Plan") -> "Sequence[wb.Condition]":
        return plan.suite.matching(self.conditions or ["*"])

    @contextmanager
    def opened(
        self, plan: "wb.Plan", conditions: "Sequence[wb.Condition]"
    ) -> "Iterator[tuple[wb.Engine, Path]]":
        """The engine for these conditions, and the output folder."""
        perturbed = tuple(condition for condition in conditions if condition.perturbation)
        plan = plan.with_suite(scenarios={"chosen": perturbed} if perturbed else {})
        key = tools.digest_or_none(plan.fingerprint, conditions, plan.suite.seed)
        with self.engine(plan, model_optional=True) as engine:
            yield engine, self.folder(f"{plan.suite.name}-{self.name}", key)


class Preview(Perturbing):
    """Draw a contact sheet of the conditions, with the moved labels."""

    name = "preview"

    limit: PositiveInt | None = Field(1, description="Take this many samples, spread evenly.")

    def run(self) -> Path:
        from washboard_plugins.export.contact_sheet import contact_sheet

        plan = self.plan().limited(self.limit or 1)
        chosen = self.chosen(plan)
        with self.opened(plan, chosen) as (engine, folder):
            tools.write_file(folder / "preview.html", contact_sheet(engine, chosen))
        return folder / "preview.html"

    def show(self, result: Path) -> None:
        tools.say(f"Wrote {result}")


class Export(Perturbing, wb.LongCommand):
    """Write the perturbed dataset as PNG files, with its labels. Running it again resumes.

    Each condition gets a suite that reads it back. Float perturbations are rounded to 8 bits.
    """

    name = "export"

    samples: Annotated[Path | None, wb.Flag(metavar="TABLE")] = Field(
        None, description="Only those in this table's column `sample`, such as failures.csv."
    )

    def run(self) -> dict[str, Path]:
        return self._export()[1]

    def run_shard(self) -> Path:
        """A shard writes whole conditions, since each has one file of labels."""
        return self._export()[0]

    def run_merged(self) -> dict[str, Path]:
        """The shards' attacks are kept, though a plain export would make them again."""
        return wb.replaced(self, reuse=True).run()

    @classmethod
    def shard_files(cls, folder: Path) -> list[Path]:
        written = [stamp.parent for stamp in folder.rglob(STAMP)]
        return [path for path in written if not path.parent.name.startswith(".unfinished-")]

    def show(self, result: dict[str, Path]) -> None:
        first, *others = result.values()
        if others:
            tools.say(f"Wrote {len(result)} conditions, each with a suite, such as {first}")
        else:
            tools.say(f"Wrote the images, and the suite {first}")

    def _export(self) -> tuple[Path, dict[str, Path]]:
        from washboard_plugins.export.files import export, listed_in

        plan = self.plan()
        plan = plan.take(listed_in(self.samples, plan)) if self.samples else plan
        conditions = self.share(self.chosen(plan))
        with self.opened(plan, conditions) as (engine, folder):
            return folder, export(engine, conditions, folder, reuse=self.reuse)
