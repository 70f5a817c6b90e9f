"""The commands that predict a model's score without labels."""

from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import washboard as wb
from washboard.cli.app import Out, SuiteArgument, app, with_suite_options

monitor = typer.Typer(
    help="Predict a model's score on each frame, without labels.", no_args_is_help=True
)
app.add_typer(monitor, name="monitor", rich_help_panel="Improve")

MonitorArgument = Annotated[Path, typer.Argument(help="The folder that `monitor fit` wrote.")]


@monitor.command()
@with_suite_options
def fit(
    suite: SuiteArgument,
    out: Out = None,
    layers: Annotated[
        list[str] | None,
        typer.Option(
            "--layer", help="A layer for the decoder to read. By default, one a resolution."
        ),
    ] = None,
    predictors: Annotated[
        list[str] | None,
        typer.Option(
            "--predictor", help="The first is the default. By default, all of the task's."
        ),
    ] = None,
    scenarios: Annotated[
        list[str] | None,
        typer.Option("--scenario", help="Calibrate the default on this scenario of the suite too."),
    ] = None,
    steps: Annotated[
        int, typer.Option(help="The decoder's training steps, of one frame each.")
    ] = 2000,
    thin: Annotated[
        int, typer.Option(help="A frame meets one in this many of the slow conditions. 1 is all.")
    ] = 4,
    **options: Any,
) -> None:
    """Train a decoder on the suite's `train.dataset`, and calibrate on its `dataset`."""
    from washboard.reports.monitor import show_fit

    saved = wb.monitor_fit(
        suite,
        out=out,
        layers=layers or (),
        predictors=predictors or (),
        scenarios=scenarios or (),
        steps=steps,
        thin=thin,
        **options,
    )
    show_fit(Console(), saved)


@monitor.command()
@with_suite_options
def predict(
    monitor: MonitorArgument,
    images: Annotated[Path, typer.Argument(help="A folder of images, or a video.")],
    out: Out = None,
    predictor: Annotated[
        str | None, typer.Option(help="Another than the monitor's default.")
    ] = None,
    threshold: Annotated[
        float | None,
        typer.Option(help="Flag scores under this. By default, 3/4 of the clean calibration's."),
    ] = None,
    suite: Annotated[
        str | None, typer.Option(help="Take the model from this suite, if it has moved.")
    ] = None,
    **options: Any,
) -> None:
    """Predict each frame's score, with an interval, as a CSV and a timeline."""
    from washboard.reports.timeline import show_timeline

    timeline = wb.monitor_predict(
        monitor, images, out=out, predictor=predictor, threshold=threshold, suite=suite, **options
    )
    show_timeline(Console(), timeline)


@monitor.command()
@with_suite_options
def evaluate(
    monitor: MonitorArgument, suite: SuiteArgument, out: Out = None, **options: Any
) -> None:
    """Compare the predictions with the true scores of labelled frames. Running it again resumes."""
    from washboard.reports.monitor import show_evaluation

    show_evaluation(Console(), wb.monitor_evaluate(monitor, suite, out=out, **options))
