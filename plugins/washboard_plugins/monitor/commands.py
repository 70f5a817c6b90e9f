"""The options of `monitor fit`, `monitor predict` and `monitor evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, PositiveInt

import washboard as wb

if TYPE_CHECKING:
    from washboard_plugins.monitor.evaluation import Evaluation
    from washboard_plugins.monitor.live import Timeline
    from washboard_plugins.monitor.saved import SavedMonitor

Thinning = Annotated[
    PositiveInt,
    Field(description="A frame meets one in this many of the slow conditions. 1 is all."),
]
MonitorFolder = Annotated[Any, Field(description="The folder that `monitor fit` wrote.")]


class Fit(wb.SuiteCommand):
    """Train a monitor on the suite's `train.dataset`, and calibrate on its `dataset`."""

    name = "monitor fit"
    panel = "Improve"

    layers: Annotated[list[str], wb.Flag("--layer")] = Field(
        [], description="A layer for the monitor to read. By default, one a resolution."
    )
    predictors: Annotated[list[Any], wb.Flag("--predictor")] = Field(
        [], description="The first is the default. By default, all of the task's."
    )
    scenarios: Annotated[list[str], wb.Flag("--scenario")] = Field(
        [], description="Calibrate the default on this scenario of the suite too."
    )
    steps: PositiveInt = Field(
        2000, description="The training steps of the decoder and the critic."
    )
    thin: Thinning = 4

    def run(self) -> "SavedMonitor":
        from washboard_plugins.monitor.work import fit

        return fit(self)

    def show(self, result: "SavedMonitor") -> None:
        from washboard_plugins.monitor.report import show_fit

        show_fit(result)


class Watching(wb.SuiteCommand):
    """The options for using a fitted monitor, on files or from Python."""

    monitor: MonitorFolder
    suite: Any = Field(None, description="Take the model from this suite, if it has moved.")
    predictor: str | None = Field(None, description="Another than the monitor's default.")
    threshold: float | None = Field(
        None, description="Flag scores under this. By default, 3/4 of the clean calibration's."
    )


class Predict(Watching):
    """Predict each frame's score, with an interval, as a CSV and a timeline."""

    name = "monitor predict"
    arguments = ("monitor", "images")

    images: Path = Field(description="A folder of images, or a video.")

    def run(self) -> "Timeline":
        from washboard_plugins.monitor.work import predict

        return predict(self)

    def show(self, result: "Timeline") -> None:
        from washboard_plugins.monitor.timeline import show_timeline

        show_timeline(result)


class Evaluate(wb.LongCommand):
    """Compare the predictions with the true scores of labelled frames. Running it again resumes."""

    name = "monitor evaluate"
    arguments = ("monitor", "suite")

    monitor: MonitorFolder
    thin: Thinning = 1

    def run(self) -> "Evaluation":
        from washboard_plugins.monitor.work import evaluate

        return evaluate(self)

    def show(self, result: "Evaluation") -> None:
        from washboard_plugins.monitor.report import show_evaluation

        show_evaluation(result)
