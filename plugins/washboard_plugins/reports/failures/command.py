"""The options of `failures`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import Field, PositiveInt

import washboard as wb

if TYPE_CHECKING:
    from washboard_plugins.reports.failures._finding import WorstFrames


class Failures(wb.Command):
    """Draw a run's worst frames for a condition, beside the baseline's answer if there is one.

    It reads those frames and runs the model on them again.
    """

    name = "failures"
    panel = "Finished runs"
    arguments = ("source",)

    source: Annotated[Any, wb.Flag(metavar="RUN")] = Field(description="A run's folder.")
    condition: str = Field(description="A condition's id, such as fog/3 or clean.")
    out: Path = Field(description="The folder for failures.html and failures.csv.")
    class_name: Annotated[str | None, wb.Flag("--class", "NAME")] = Field(
        None, description="Only frames with this class, by their score for it."
    )
    slice: str | None = Field(None, description="Only the frames of this slice.")
    top: PositiveInt = Field(20, description="How many frames.")
    metric: str | None = Field(None, description="The metric to rank by, if not the headline.")
    order: Literal["score", "clean", "baseline"] = Field(
        "score",
        description="Rank by a frame's own score, or by its loss against clean or baseline.",
    )
    set: Annotated[list[str], wb.Flag(metavar="KEY.PATH=VALUE")] = Field(
        [], description="Change a key of the run's suite, such as a path that has moved."
    )
    device: str = Field("auto", description="auto, cpu, cuda, cuda:1, mps...")
    model: Annotated[Any, wb.Flag(python_only=True)] = Field(
        None, description="The model, if the run was given it as an object."
    )
    dataset: Annotated[Any, wb.Flag(python_only=True)] = Field(
        None, description="The dataset, if the run was given it as an object."
    )

    def run(self) -> "WorstFrames":
        from washboard_plugins.reports.failures._display import write_files
        from washboard_plugins.reports.failures._finding import find

        found = find(self)
        write_files(found)
        return found

    def show(self, result: "WorstFrames") -> None:
        from washboard_plugins.reports.failures._display import show_frames

        show_frames(result)
