"""Fits a monitor, evaluates it, and puts it to use."""

import json
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor import evaluation, fitting, report
from washboard_plugins.monitor.commands import Evaluate, Fit, Predict, Watching
from washboard_plugins.monitor.evaluation import Evaluation
from washboard_plugins.monitor.live import Monitor, Reading, Timeline
from washboard_plugins.monitor.saved import CALIBRATION, WEIGHTS, SavedMonitor
from washboard_plugins.monitor.timeline import timeline_csv, timeline_page

_REPORT, _FRAMES, _FIGURES = "report.html", "frames.csv", "monitor.json"


def fit(command: Fit) -> SavedMonitor:
    plan = command.plan()
    suite = plan.suite
    predictors = fitting.choose_predictors(suite, command.predictors)
    if "train" not in suite.sections:
        raise wb.InputError(
            f"{suite.place} has no `train`. Give the monitor frames to learn from, which need no "
            "labels: `train: {dataset: {type: images, path: ...}}`."
        )
    fitting.check_labelled(plan)
    conditions = fitting.calibration_conditions(suite, predictors, command.scenarios)
    recipe = fitting.Recipe(predictors, conditions, command.layers, command.steps, command.thin)
    training = plan.other(suite.sections["train"].dataset)
    with (
        command.engine(plan.with_suite(scenarios={}, metrics=plan.metrics[:1])) as engine,
        command.recorder(engine, CALIBRATION, WEIGHTS, _REPORT) as recorder,
    ):
        saved, trials = fitting.fit(recorder, training, recipe)
        fitted = [saved.predictor(suite, predictor.name) for predictor in predictors]
        tools.write_file(saved.folder / _REPORT, report.fit_page(saved, fitted, trials, conditions))
    return saved


def evaluate(command: Evaluate) -> Evaluation:
    saved, plan = SavedMonitor.open(command.monitor), command.plan()
    suite, fitted_for = plan.suite, saved.calibration.suite
    task = fitted_for["task"]["type"]
    if plan.task.name != task:
        raise wb.InputError(
            f"{saved.folder} is for {task}, not {plan.task.name}. Use another suite."
        )
    with tools.located(saved.folder / CALIBRATION):
        metric = suite.plugin(wb.Metric, fitted_for["metrics"][0])
    plan = plan.with_suite(scenarios={}, metrics=(metric,))
    fitting.check_labelled(plan)
    if command.thin > len(plan.samples):
        raise wb.InputError(
            f"--thin {command.thin}: with {len(plan.samples)} frames, some of the benchmark's "
            "conditions would meet none. Give at most that number."
        )
    with command.engine(plan) as engine:
        saved.attach(engine.subject)  # This refuses another model before anything is written.
        evaluation.check_new_frames(saved, plan)
        with command.recorder(engine, _REPORT, _FRAMES, _FIGURES) as recorder:
            found = evaluation.evaluate(saved, suite, recorder, command.thin)
            tools.write_file(found.folder / _REPORT, report.evaluation_page(found))
            tools.write_file(found.folder / _FRAMES, report.trials_csv(found))
            tools.write_file(found.folder / _FIGURES, json.dumps(found.as_json(), indent=1) + "\n")
    return found


def predict(command: Predict) -> Timeline:
    saved, path = SavedMonitor.open(command.monitor), command.images.expanduser().resolve()
    if not path.exists():
        raise wb.InputError(f"{path} does not exist. Give a folder of images, or a video.")
    plan = _plan(saved, command, {"type": "images", "path": str(path)})
    with command.engine(plan) as engine:
        watch, readings = _monitor(saved, command, plan, engine.subject), {}
        predictor = watch.fitted.predictor.name
        key = tools.digest_or_none(saved.calibration.tensors, plan.fingerprint, predictor)
        folder = command.folder(f"{path.stem}-monitor", key)
        tools.refuse_to_replace(folder, ["records"], "from `monitor predict`")

        def read(position: int) -> Iterator[tuple[int, Reading]]:
            yield position, replace(watch.read(plan.scene(position)), prediction=None)

        with (
            tools.claim(folder),
            tools.progress_bar(path.stem, len(plan.ids), show=command.progress) as advance,
            closing(tools.in_parallel(read, range(len(plan.ids)), engine.workers)) as done,
        ):
            for position, reading in done:
                readings[position] = reading
                advance(1)
            ordered = {frame: readings[position] for position, frame in enumerate(plan.ids)}
            metric = saved.calibration.metric
            timeline = Timeline(path.stem, metric, predictor, watch.threshold, ordered, folder)
            tools.write_file(folder / _REPORT, timeline_page(timeline))
            tools.write_file(folder / "predictions.csv", timeline_csv(timeline))
    return timeline


@contextmanager
def open_monitor(monitor: Any, **options: Any) -> Iterator[Monitor]:
    """Give a monitor to call with frames. It takes the options of `monitor predict`, and `model`."""
    saved = SavedMonitor.open(monitor)
    # A plan needs a sample. Each call puts its own frame in the place of this one.
    placeholder = [np.zeros((1, 1, 3), np.uint8)]
    command = Watching.create({**options, "monitor": saved, "dataset": placeholder})
    plan = _plan(saved, command, {})
    subject = wb.Engine.load(plan, command.settings)
    # Unlike an engine, this leaves the threads of the caller's process as they are.
    with subject.network.ready():
        yield _monitor(saved, command, plan, subject)


def _plan(saved: SavedMonitor, command: Watching, frames: Mapping[str, Any]) -> wb.Plan:
    """Plan these frames for the model that the monitor names, or for the command's own."""
    fitted_for = saved.calibration.suite
    document: dict[str, Any] = fitted_for | {
        "dataset": fitted_for["dataset"] | frames,
        "metrics": [],
    }
    if command.suite is not None:
        moved = wb.replaced(command, set=[], model=None, dataset=[]).read_suite()
        document |= {"model": moved.require_model().as_written(), "plugins": moved.registry.files}
    if document["model"]["type"] == "object":
        if command.model is None:
            raise wb.InputError(
                f"{saved.folder} was fitted on a model object. Pass it as `model`, or name a suite "
                "that loads it with --suite."
            )
        document["model"] = {
            key: value for key, value in document["model"].items() if key != "type"
        }
    try:
        return wb.replaced(command, suite=document).plan()
    except wb.InputError as error:
        if command.suite is not None or "does not exist" not in str(error):
            raise
        raise wb.InputError(
            f"{saved.folder}: {error} If the model has moved, name its suite with --suite."
        ) from error


def _monitor(saved: SavedMonitor, command: Watching, plan: wb.Plan, subject: wb.Subject) -> Monitor:
    threshold = command.threshold
    if threshold is None:
        threshold = saved.calibration.threshold
    if not (threshold == 0 or 1 <= threshold <= 100):
        raise wb.InputError(
            f"--threshold {threshold:g}: give a score in percent, from 1 to 100, or 0."
        )
    fitted = saved.predictor(plan.suite, command.predictor)
    return Monitor(plan, saved.attach(subject), fitted, threshold, saved.calibration.input_sizes)
