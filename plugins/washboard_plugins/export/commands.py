"""The options of `preview` and `export`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from pydantic import Field, PositiveInt

import washboard as wb
from washboard import tools


class Perturbing(wb.SuiteCommand):
    """A command that needs a model only for the conditions that do, such as attacks."""

    panel = "Evaluate"

    conditions: Annotated[list[str], wb.Flag("--condition", "PATTERN")] = Field(
        [], description="Only these conditions, such as fog/3 or 'blur/*'."
    )

    @contextmanager
    def opened(self, plan: "wb.Plan") -> "Iterator[tuple[wb.Engine, list[wb.Condition], Path]]":
        """The engine, the chosen conditions and the output folder."""
        chosen = plan.suite.matching(self.conditions or ["*"])
        perturbed = tuple(condition for condition in chosen if condition.perturbation)
        plan = plan.with_suite(scenarios={"chosen": perturbed} if perturbed else {})
        key = tools.digest_or_none(plan.fingerprint, chosen, plan.suite.seed)
        with wb.Engine.open(plan, self.settings, model_optional=True) as engine:
            yield engine, chosen, self.folder(f"{plan.suite.name}-{self.name}", key)


class Preview(Perturbing):
    """Draw a contact sheet of the conditions, with the moved labels."""

    name = "preview"

    limit: PositiveInt | None = Field(1, description="Take this many samples, spread evenly.")

    def run(self) -> Path:
        from washboard_plugins.export.contact_sheet import contact_sheet

        with self.opened(self.plan().limited(self.limit or 1)) as (engine, chosen, folder):
            tools.write_file(folder / "preview.html", contact_sheet(engine, chosen))
        return folder / "preview.html"

    def show(self, result: Path) -> None:
        tools.say(f"Wrote {result}")


class Export(Perturbing):
    """Write the perturbed dataset as PNG files, with its labels. Running it again resumes.

    Each condition gets a suite that reads it back. Float perturbations are rounded to 8 bits.
    """

    name = "export"

    samples: Annotated[Path | None, wb.Flag(metavar="TABLE")] = Field(
        None, description="Only those in this table's column `sample`, such as failures.csv."
    )

    def run(self) -> dict[str, Path]:
        from washboard_plugins.export.files import export, listed_in

        plan = self.plan()
        plan = plan.take(listed_in(self.samples, plan)) if self.samples else plan
        with self.opened(plan) as (engine, chosen, folder):
            return export(engine, chosen, folder, reuse=self.reuse)

    def show(self, result: dict[str, Path]) -> None:
        first = next(iter(result.values()))
        tools.say(f"Wrote {len(result)} conditions, each with a suite, such as {first}")
