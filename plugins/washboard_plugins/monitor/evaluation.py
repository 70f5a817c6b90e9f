"""Scores a fitted monitor on labelled frames that it has not met."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.accuracy import Accuracy, Failures, compare
from washboard_plugins.monitor.calibration import Estimates, FittedPredictor
from washboard_plugins.monitor.saved import Calibration, Familiarity, SavedMonitor
from washboard_plugins.monitor.trials import Trials, by_name, gather, renamed_apart, thinned_out

FORMAT = 1


class ConditionAccuracy(Accuracy):
    calibration: Familiarity


class Assessment(Accuracy):
    """All that is known of one predictor. The fields of `Accuracy` are over the benchmark."""

    predictor: str
    intervals: dict[str, tuple[float, float]] = Field(description="95%, from resampled frames.")
    perturbations: dict[str, Accuracy] = Field(description="The benchmark, a part at a time.")
    conditions: dict[str, ConditionAccuracy] = Field(description="The suite's own, apart.")
    unseen: list[str] = Field(description="Those with a perturbation that calibration never saw.")
    unseen_together: Accuracy | None
    failures: Failures | None = Field(description="Under the benchmark and the suite's own.")


@dataclass(frozen=True, eq=False)
class Evaluation:
    """What `monitor evaluate` found."""

    name: str
    metric: str
    samples: int
    assessments: Mapping[str, Assessment]
    """By predictor, the default first."""
    predictors: Mapping[str, FittedPredictor]
    benchmark: Sequence[wb.Condition]
    conditions: Sequence[wb.Condition]
    trials: Trials
    folder: Path

    @property
    def default(self) -> Assessment:
        return next(iter(self.assessments.values()))

    def as_json(self) -> dict[str, Any]:
        """Return `monitor.json`: the default's figures, then each predictor's under its name."""
        keys = {"format": FORMAT, "name": self.name, "metric": self.metric, "samples": self.samples}
        keys |= self.default.model_dump(mode="json")
        for name, assessment in self.assessments.items():
            keys.setdefault(name, assessment.model_dump(mode="json"))
        return keys


def check_new_frames(saved: SavedMonitor, plan: wb.Plan) -> None:
    fitted_on = {*saved.calibration.training_frames, *saved.calibration.calibration_frames}
    known = [name for at, name in enumerate(plan.ids) if plan.picture_digest(at) in fitted_on]
    if known:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: {saved.folder} was fitted on {len(known)} of these "
            f"frames ({tools.abridge(known, 3)}), which would flatter it. Evaluate it on other frames."
        )


def evaluate(saved: SavedMonitor, suite: wb.Suite, recorder: wb.Recorder, thin: int) -> Evaluation:
    """Take the recorder's frames through the default's benchmark and the suite's conditions."""
    fitted = {name: saved.predictor(suite, name) for name in saved.calibration.predictors}
    predictors = [each.predictor for each in fitted.values()]
    default = predictors[0]
    [benchmark] = suite.expand({"benchmark": default.benchmark}).values()
    clean, *perturbed = suite.conditions
    own = [clean, *renamed_apart(perturbed, benchmark)]

    def conditions_of(position: int) -> list[wb.Condition]:
        return [*own, *thinned_out(benchmark, default.thinned, position, thin)]

    observer = saved.attach(recorder.engine.subject)
    trials, scorer = gather(recorder, observer, predictors, conditions_of)
    assessments = {
        name: _assess(each, saved.calibration, trials, benchmark, own, scorer)
        for name, each in fitted.items()
    }
    return Evaluation(
        name=suite.name,
        metric=saved.calibration.metric,
        samples=len(np.unique(trials["position"])),
        assessments=assessments,
        predictors=fitted,
        benchmark=benchmark,
        conditions=own,
        trials=trials,
        folder=recorder.folder,
    )


def _assess(
    fitted: FittedPredictor,
    calibration: Calibration,
    trials: Trials,
    benchmark: Sequence[wb.Condition],
    own: Sequence[wb.Condition],
    scorer: wb.Scorer,
) -> Assessment:
    def under(conditions: Sequence[wb.Condition]) -> tuple[Estimates, wb.Array, wb.Array]:
        part = trials.under(conditions)
        return fitted.estimate(part.signals(fitted.predictor)), part["score"], part.weights

    familiarity = calibration.predictors[fitted.predictor.name].familiarity
    scored = [condition for condition in own if len(trials.under([condition]))]
    unseen = [condition for condition in scored if familiarity(condition) == "unseen"]
    return Assessment.of(
        *under(benchmark),
        predictor=fitted.predictor.name,
        intervals=_intervals(fitted, trials.under(benchmark), scorer),
        perturbations={
            name: Accuracy.of(*under(part)) for name, part in by_name(benchmark).items()
        },
        conditions={
            condition.id: ConditionAccuracy.of(
                *under([condition]), calibration=familiarity(condition)
            )
            for condition in scored
        },
        unseen=[condition.id for condition in unseen],
        unseen_together=Accuracy.of(*under(unseen)) if unseen else None,
        failures=Failures.of(*under([*benchmark, *own]), calibration.threshold),
    )


def _intervals(
    fitted: FittedPredictor, trials: Trials, scorer: wb.Scorer
) -> dict[str, tuple[float, float]]:
    """Return the interval of each figure that has one, from the scorer's resampled frames."""
    predicted = np.nan_to_num(fitted.estimate(trials.signals(fitted.predictor)).score)
    resampled = scorer.resampling.weights[:, trials["position"]] * trials.weights
    draws = [compare(predicted, trials["score"], weights) for weights in resampled if weights.any()]
    intervals = {}
    for figure in draws[0]:
        estimate = scorer.resampling.estimate(np.array([draw[figure] for draw in draws]))
        if estimate.low is not None and estimate.high is not None:
            high = min(estimate.high, 1) if figure == "pearson" else estimate.high
            intervals[figure] = estimate.low, high
    return intervals
