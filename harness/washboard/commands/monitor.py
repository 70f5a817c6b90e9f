"""`monitor fit`, `monitor predict` and `monitor evaluate`, and the monitor as a Python object."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, Unpack

from washboard.commands.options import SuiteOptions, output_folder, prepare
from washboard.errors import InputError
from washboard.monitoring import evaluation, fitting
from washboard.monitoring.evaluation import Evaluation
from washboard.monitoring.live import Monitor, Reading, Timeline
from washboard.monitoring.observer import weights_digest
from washboard.monitoring.saved import CALIBRATION, SavedMonitor
from washboard.plan import Plan
from washboard.reports import monitor as reports
from washboard.reports.timeline import timeline_csv, timeline_page
from washboard.running.parallel import in_parallel, progress_bar
from washboard.running.runner import Runner
from washboard.store import MANIFEST
from washboard.suite.sections import Sections
from washboard.suite.suite import SuiteSource, load_suite
from washboard.tools.files import claim, write_file
from washboard.tools.fingerprint import digest_or_none
from washboard.tools.messages import located, suggest

MonitorSource: TypeAlias = str | Path | SavedMonitor
_THRESHOLD_SHARE = 0.75


def monitor_fit(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    layers: Sequence[str] = (),
    predictors: Sequence[Any] = (),
    scenarios: Sequence[str] = (),
    steps: int = 2000,
    thin: int = 4,
    **options: Unpack[SuiteOptions],
) -> SavedMonitor:
    """Train a decoder on the suite's `train.dataset`, and calibrate predictors on its `dataset`.

    `predictors` are names, sections or instances; the first becomes the default, and is also
    calibrated on the suite's `scenarios` that are named.
    """
    for flag, value in (("--steps", steps), ("--thin", thin)):
        if value < 1:
            raise InputError(f"{flag} {value}: give 1 or more.")
    plan, settings = prepare(suite, options)
    loaded = plan.suite
    chosen = fitting.choose_predictors(loaded, predictors)
    if loaded.train is None:
        raise InputError(
            f"{loaded.file or 'suite'} has no `train`. Give the decoder frames to learn from, "
            "which need no labels: `train: {dataset: {type: images, path: ...}}`."
        )
    for name in scenarios:
        if name not in loaded.scenarios:
            raise InputError(
                f"--scenario {name}: the suite has none. {suggest(name, loaded.scenarios)}"
            )
    fitting.check_labelled(plan)
    conditions = fitting.calibration_conditions(loaded, chosen, scenarios)
    recipe = fitting.Recipe(chosen, conditions, layers, steps, thin)
    training = Plan.read(loaded, loaded.train.dataset)
    plan = plan.with_suite(replace(loaded, scenarios={}, metrics=plan.metrics[:1]))
    with Runner.open(plan, settings) as runner:
        weights = weights_digest(runner.subject)
        key = digest_or_none(weights, plan.fingerprint, training.fingerprint, recipe, loaded.seed)
        with _writing(out, f"{loaded.name}-monitor", key) as folder:
            if (folder / CALIBRATION).exists() and SavedMonitor.open(
                folder
            ).calibration.model_weights != weights:
                raise InputError(
                    f"{folder} holds another model's monitor. Use another --out, or delete it."
                )
            saved, trials = fitting.fit(runner, training, recipe, folder)
            fitted = [saved.predictor(loaded.registry, one.name) for one in chosen]
            write_file(folder / "report.html", reports.fit_page(saved, fitted, trials, conditions))
    return saved


def monitor_evaluate(
    monitor: MonitorSource,
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    **options: Unpack[SuiteOptions],
) -> Evaluation:
    """Compare a monitor's predictions with the true scores of a suite's labelled frames."""
    saved = SavedMonitor.open(monitor)
    plan, settings = prepare(suite, options)
    fitted_for = saved.calibration.suite
    if plan.task.name != (task := fitted_for["task"]["type"]):
        raise InputError(f"{saved.folder} is for {task}, not {plan.task.name}. Use another suite.")
    with located(saved.folder / CALIBRATION):
        metric = Sections(plan.suite.registry, plan.task).metric(fitted_for["metrics"][0])
    plan = plan.with_suite(replace(plan.suite, metrics=(metric,)))
    fitting.check_labelled(plan)
    with Runner.open(plan, settings) as runner:
        saved.attach(runner.subject)
        evaluation.check_new_frames(saved, plan)
        key = digest_or_none(saved.calibration.tensors, plan.fingerprint, plan.suite.conditions)
        with _writing(out, f"{plan.suite.name}-monitor", key) as folder:
            found = evaluation.evaluate(saved, runner, folder)
            write_file(folder / "report.html", reports.evaluation_page(found))
            write_file(folder / "frames.csv", reports.trials_csv(found))
            write_file(folder / "monitor.json", json.dumps(found.as_json(), indent=1) + "\n")
    return found


def monitor_predict(
    monitor: MonitorSource,
    images: str | Path,
    *,
    out: str | Path | None = None,
    predictor: str | None = None,
    threshold: float | None = None,
    suite: SuiteSource | None = None,
    **options: Unpack[SuiteOptions],
) -> Timeline:
    """Predict the score of each frame of a folder or a video."""
    saved = SavedMonitor.open(monitor)
    if not (path := Path(images).expanduser()).exists():
        raise InputError(f"{path} does not exist. Give a folder of images, or a video.")
    frames = {"type": "images", "path": str(path.resolve())}
    with _opened(saved, frames, predictor, threshold, suite, options) as (watch, runner):
        plan, settings, readings = watch.plan, runner.settings, {}

        def read(position: int) -> Iterator[tuple[int, Reading]]:
            yield position, replace(watch.read(plan.scene(position)), prediction=None)

        name, used = path.resolve().stem, watch.calibrated.predictor.name
        key = digest_or_none(saved.calibration.tensors, plan.fingerprint, used)
        with (
            _writing(out, f"{name}-monitor", key) as folder,
            progress_bar(name, len(plan.ids), show=settings.progress) as advance,
            closing(in_parallel(read, range(len(plan.ids)), settings.threads)) as done,
        ):
            for position, reading in done:
                readings[position] = reading
                advance(1)
            ordered = {frame: readings[position] for position, frame in enumerate(plan.ids)}
            timeline = Timeline(
                name, saved.calibration.metric, used, watch.threshold, ordered, folder
            )
            write_file(folder / "report.html", timeline_page(timeline))
            write_file(folder / "predictions.csv", timeline_csv(timeline))
    return timeline


@contextmanager
def open_monitor(
    monitor: MonitorSource,
    *,
    predictor: str | None = None,
    threshold: float | None = None,
    suite: SuiteSource | None = None,
    **options: Unpack[SuiteOptions],
) -> Iterator[Monitor]:
    """A monitor to call with frames. The model is the one that it names, or `model`, or `suite`'s."""
    # A plan needs a sample; each call puts its frame in this one's place.
    saved, options["dataset"] = SavedMonitor.open(monitor), [Path()]
    with _opened(saved, {}, predictor, threshold, suite, options) as (watch, _):
        yield watch


@contextmanager
def _opened(
    saved: SavedMonitor,
    frames: Mapping[str, Any],
    predictor: str | None,
    threshold: float | None,
    suite: SuiteSource | None,
    options: SuiteOptions,
) -> Iterator[tuple[Monitor, Runner]]:
    calibration = saved.calibration
    threshold = round(_THRESHOLD_SHARE * calibration.clean, 1) if threshold is None else threshold
    if not (threshold == 0 or 1 <= threshold <= 100):
        raise InputError(
            f"--threshold {threshold:g}: give a score in percent, from 1 to 100, or 0."
        )
    document: dict[str, Any] = calibration.suite | {
        "dataset": calibration.suite["dataset"] | frames,
        "metrics": [],
    }
    if suite is not None:
        loaded = load_suite(suite, plugins=options.get("plugins", ()), dataset=[])
        document |= {"model": loaded.require_model().as_written(), "plugins": loaded.registry.files}
    if document["model"]["type"] == "object":
        if options.get("model") is None:
            raise InputError(
                f"{saved.folder} was fitted on a model object. Pass it as `model`, or name a suite "
                "that loads it with --suite."
            )
        document["model"] = {k: v for k, v in document["model"].items() if k != "type"}
    try:
        plan, settings = prepare(document, options)
    except InputError as error:
        if suite is not None or "does not exist" not in str(error):
            raise
        raise InputError(
            f"{saved.folder}: {error} If the model has moved, name its suite with --suite."
        ) from error
    with Runner.open(plan, settings, tuned=bool(frames)) as runner:
        calibrated = saved.predictor(plan.suite.registry, predictor)
        observer = saved.attach(runner.subject)
        yield Monitor(plan, observer, calibrated, threshold, calibration.input_sizes), runner


@contextmanager
def _writing(out: str | Path | None, name: str, fingerprint: str | None) -> Iterator[Path]:
    folder = output_folder(out, name, fingerprint)
    if (folder / MANIFEST).exists():
        raise InputError(
            f"{folder} holds a run, whose report this would replace. Use another --out."
        )
    with claim(folder):
        yield folder
