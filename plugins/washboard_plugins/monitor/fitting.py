"""Trains a monitor's networks, and calibrates its predictors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.accuracy import compare
from washboard_plugins.monitor.calibration import Examples, FittedPredictor, finite
from washboard_plugins.monitor.decoder import Decoder, MapsAndPixels, train
from washboard_plugins.monitor.layers import find_layers
from washboard_plugins.monitor.observer import Observer, weights_digest
from washboard_plugins.monitor.practice import train_critic
from washboard_plugins.monitor.predictor import Predictor
from washboard_plugins.monitor.saved import (
    Calibration,
    SavedMonitor,
    SavedPredictor,
    SeenCondition,
    model_options,
)
from washboard_plugins.monitor.trials import Trials, by_id, gather, renamed_apart, thinned_out

_FEWEST_FRAMES = 3
_ADVISED_FRAMES = 100
_USEFUL_PEARSON = 0.5


@dataclass(frozen=True)
class Recipe:
    """What `monitor fit` was asked to do."""

    predictors: Sequence[Predictor]
    conditions: Mapping[str, Sequence[wb.Condition]]
    """What each predictor is calibrated on."""
    layers: Sequence[str]
    steps: int
    thin: int

    def conditions_of(self, position: int) -> list[wb.Condition]:
        """Return the conditions that the calibration frame at this position meets."""
        thinned = {name for predictor in self.predictors for name in predictor.thinned}
        every = by_id(chain(*self.conditions.values()))
        return [wb.Condition(), *thinned_out(list(every.values()), thinned, position, self.thin)]


def choose_predictors(suite: wb.Suite, wanted: Sequence[Any]) -> list[Predictor]:
    """Return those wanted, or else all that serve the task, with the default first."""
    task = suite.task.name
    serving = suite.plugins(Predictor)
    if not serving:
        raise wb.InputError(
            f"{suite.place}: no predictor serves the {task} task. Write one as a "
            "subclass of wb.Predictor; `washboard list predictors` shows those installed."
        )
    if not wanted:
        return [cls() for cls in sorted(serving, key=lambda cls: not cls.default)]
    chosen = [suite.plugin(Predictor, section) for section in wanted]
    for predictor in chosen:
        if not predictor.serves(task):
            raise wb.InputError(
                f"--predictor {predictor.name}: it is not for {task}. Choose another."
            )
    return list({predictor.name: predictor for predictor in chosen}.values())


def calibration_conditions(
    suite: wb.Suite, predictors: Sequence[Predictor], scenarios: Sequence[str]
) -> dict[str, tuple[wb.Condition, ...]]:
    """Return each predictor's own. The first also gets those of the suite's named scenarios."""
    for name in scenarios:
        if name not in suite.scenarios:
            hint = tools.suggest(name, suite.scenarios)
            raise wb.InputError(f"--scenario {name}: the suite has none. {hint}")
    conditions = suite.expand({predictor.name: predictor.calibration() for predictor in predictors})
    named = chain(*(suite.scenarios[name] for name in scenarios))
    added = renamed_apart(named, chain(*conditions.values()))
    first = predictors[0].name
    return conditions | {first: tuple(by_id([*conditions[first], *added]).values())}


def check_labelled(plan: wb.Plan) -> None:
    if not plan.labelled:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: this dataset has no labels, so its true scores are "
            "unknown. Give a labelled one; `monitor predict` is for frames without labels."
        )
    metric = plan.metrics[0]
    if not (metric.unit == "%" and metric.higher_is_better and metric.needs_labels):
        raise wb.InputError(
            f"{plan.suite.place}: a monitor predicts a percentage against the labels, "
            f"where higher is better, and {metric.name} is not one. Put another first in `metrics`."
        )


def fit(recorder: wb.Recorder, training: wb.Plan, recipe: Recipe) -> tuple[SavedMonitor, Trials]:
    plan, subject = recorder.engine.plan, recorder.engine.subject
    frames = _frames(plan)
    if len(np.unique(frames)) < _FEWEST_FRAMES:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: calibration holds frames out, so it needs at least "
            f"{_FEWEST_FRAMES} frames, or groups of frames. Add more."
        )
    learnt, calibrated = _digests(training), _digests(plan)
    sizes = {subject.prepare(plan.scene(at)).view.size for at in range(len(plan.samples))}
    with recorder.engine.under(recipe.conditions):  # This checks them before the long work.
        observer = _train_networks(recorder.engine, training, recipe)
    trials, _ = gather(recorder, observer, recipe.predictors, recipe.conditions_of)
    fitted, saved = {}, {}
    for predictor in recipe.predictors:
        conditions = recipe.conditions[predictor.name]
        fitted[predictor.name], saved[predictor.name] = _calibrate(
            predictor, trials, conditions, frames
        )
    metric = plan.metrics[0]
    calibration = Calibration(
        name=plan.suite.name,
        suite=_model_suite(plan),
        metric=metric.title or metric.name,
        model_weights=weights_digest(subject),
        model_options=model_options(subject),
        layers=dict(zip(observer.layers, observer.decoder.channels, strict=True)),
        critic_classes=observer.critic.classes if observer.critic else None,
        input_sizes=sorted(sizes),
        clean=trials["score"][trials["condition"] == wb.CLEAN].mean(),
        predictors=saved,
        training_frames=learnt,
        calibration_frames=calibrated,
        findings=_findings(learnt, calibrated, saved),
    )
    return SavedMonitor.write(recorder.folder, calibration, observer, fitted), trials


def _train_networks(engine: wb.Engine, training: wb.Plan, recipe: Recipe) -> Observer:
    """Train the decoder, and the critic if a predictor needs one. Neither sees a label."""
    samples = [replace(sample, label=None) for sample in training.samples]
    unlabelled = replace(training, samples=samples).with_suite(scenarios={}, metrics=())
    observer = _train_decoder(engine, unlabelled, recipe.layers, recipe.steps)
    practice = engine.plan.suite.expand(
        {each.name: each.practice() for each in recipe.predictors if each.practice()}
    )
    if not practice:
        return observer
    with replace(engine, plan=unlabelled).under(practice) as practising:
        return replace(observer, critic=train_critic(practising, observer, recipe.steps))


def _train_decoder(
    engine: wb.Engine, training: wb.Plan, names: Sequence[str], steps: int
) -> Observer:
    subject, seed = engine.subject, engine.plan.suite.seed
    with tools.blame(f"The model failed on sample {training.ids[0]}"):
        layers = find_layers(subject, subject.prepare(training.scene(0)), names)
    decoder = Decoder([layer.channels for layer in layers], seed)
    observer = Observer(subject, [layer.name for layer in layers], decoder)

    def example(position: int) -> MapsAndPixels:
        scene = training.scene(position)
        with (
            tools.blame(f"The model failed on sample {scene.id}"),
            tools.located(f"sample {scene.id}"),
        ):
            return observer.maps_and_pixels(subject.prepare(scene))

    with tools.progress_bar("decoder", steps, show=engine.settings.progress) as advance:
        train(decoder, example, len(training.samples), steps=steps, seed=seed, advance=advance)
    return observer


def _calibrate(
    predictor: Predictor, trials: Trials, conditions: Sequence[wb.Condition], frames: wb.Array
) -> tuple[FittedPredictor, SavedPredictor]:
    trials = trials.under(conditions)
    trials = trials.where(finite(trials.signals(predictor)))
    if len(np.unique(frames[trials["position"]])) < _FEWEST_FRAMES:
        raise wb.InputError(
            f"Too few frames have a score and finite signals for the {predictor.name} predictor. "
            "Check the labels, and that the model's output is finite."
        )
    met = {
        condition.id: condition for condition in conditions if condition.id in trials["condition"]
    }
    kinds = {name: _kind(condition) for name, condition in met.items()}
    examples = Examples(
        trials.signals(predictor),
        trials["score"],
        weights=trials.weights,
        frames=frames[trials["position"]],
        perturbations=np.array([kinds[name] for name in trials["condition"]]),
    )
    fitted = examples.calibrate(predictor)
    held_out = {
        "frames": examples.held_out(predictor),
        "frames_and_perturbation": examples.held_out(predictor, by_perturbation=True),
    }
    return fitted, SavedPredictor(
        section=predictor.as_written(),
        conditions=[SeenCondition.of(condition) for condition in met.values()],
        ranges=dict(fitted.ranges),
        errors=list(fitted.errors),
        held_out={
            key: dict(compare(predicted, examples.scores, examples.weights))
            for key, predicted in held_out.items()
        },
    )


def _kind(condition: wb.Condition) -> str:
    """Name the perturbation that a condition is held out with. A chain goes with its last step."""
    return (SeenCondition.of(condition).perturbations or [condition.name])[-1]


def _digests(plan: wb.Plan) -> list[str]:
    return [plan.picture_digest(position) for position in range(len(plan.samples))]


def _frames(plan: wb.Plan) -> wb.Array:
    """Number the samples. Those of one group share a number."""
    numbers: dict[Any, int] = {}
    keys = (
        index if sample.group is None else sample.group for index, sample in enumerate(plan.samples)
    )
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys])


def _model_suite(plan: wb.Plan) -> dict[str, Any]:
    """Return as much of the suite as it takes to load the model again."""
    suite, dataset = plan.suite, plan.suite.dataset.dataset
    framing = dataset.model_dump(include={"resize", "crop"}, exclude_none=True)
    return {
        "plugins": [str(file) for file in suite.registry.files],
        "task": suite.task.as_written(),
        "dataset": plan.task.dataset.model_dump(mode="json", exclude_unset=True) | framing,
        "model": suite.require_model().as_written(),
        "metrics": [plan.metrics[0].as_written()],
    }


def _findings(
    learnt: Sequence[str], calibrated: Sequence[str], predictors: Mapping[str, SavedPredictor]
) -> list[str]:
    found = []
    name, default = next(iter(predictors.items()))
    if np.nan_to_num(default.held_out["frames"]["pearson"] or 0) < _USEFUL_PEARSON:
        found.append(
            f"The {name} predictor hardly follows the true scores of held-out frames, so do not "
            "rely on it. Give it more frames or more --steps, or choose another --predictor."
        )
    shared = len(set(learnt) & set(calibrated))
    if shared:
        found.append(
            f"{shared} of the calibration frames are also in `train.dataset`. The monitor, and "
            "probably the model, do better on those than on new frames."
        )
    if len(calibrated) < _ADVISED_FRAMES:
        found.append(
            f"Calibration saw only {len(calibrated)} frames. On other scenes the errors will be "
            "larger than those held out here: measure them with `monitor evaluate`."
        )
    return found
