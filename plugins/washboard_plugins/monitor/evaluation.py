"""Scores a fitted monitor on labelled frames that it has not met."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.accuracy import Accuracy, agreement
from washboard_plugins.monitor.calibration import Calibrated
from washboard_plugins.monitor.saved import Familiarity, SavedMonitor, SavedPredictor
from washboard_plugins.monitor.trials import Trials, apart, gather

FORMAT = 1


class ConditionAccuracy(Accuracy):
    calibration: Familiarity


class Assessment(Accuracy):
    """Its own figures are over the benchmark's conditions."""

    predictor: str
    intervals: dict[str, tuple[float, float]] = Field(description="95%, from resampled frames.")
    perturbations: dict[str, Accuracy] = Field(description="The benchmark, a part at a time.")
    conditions: dict[str, ConditionAccuracy] = Field(description="The suite's own, apart.")
    unseen: list[str] = Field(description="Those with a perturbation that calibration never saw.")
    unseen_together: Accuracy | None


@dataclass(frozen=True, eq=False)
class Evaluation:
    name: str
    metric: str
    samples: int
    assessments: Mapping[str, Assessment]
    """By predictor, the default first."""
    predictors: Mapping[str, Calibrated]
    benchmark: Sequence[wb.Condition]
    conditions: Sequence[wb.Condition]
    trials: Trials
    folder: Path

    @property
    def default(self) -> Assessment:
        return next(iter(self.assessments.values()))

    def as_json(self) -> dict[str, Any]:
        """`monitor.json`: the default's figures at the top, and each predictor's under its name."""
        keys = {"format": FORMAT, "name": self.name, "metric": self.metric, "samples": self.samples}
        each = {
            name: assessment.model_dump(mode="json")
            for name, assessment in self.assessments.items()
        }
        top = keys | self.default.model_dump(mode="json")
        return top | {name: figures for name, figures in each.items() if name not in top}


def check_new_frames(saved: SavedMonitor, plan: wb.Plan) -> None:
    met = {*saved.calibration.training_frames, *saved.calibration.calibration_frames}
    if known := [name for at, name in enumerate(plan.ids) if plan.picture_digest(at) in met]:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: {saved.folder} was fitted on {len(known)} of these "
            f"frames ({tools.abridge(known, 3)}), which would flatter it. Evaluate it on other frames."
        )


def evaluate(saved: SavedMonitor, suite: wb.Suite, recorder: wb.Recorder) -> Evaluation:
    plan, known = recorder.engine.plan, saved.calibration.predictors
    observer = saved.attach(recorder.engine.subject)
    fitted = {name: saved.predictor(suite, name) for name in known}
    predictors = [calibrated.predictor for calibrated in fitted.values()]
    [benchmark] = suite.expand({"benchmark": predictors[0].benchmark}).values()
    clean, *others = suite.conditions
    own = [clean, *apart(others, benchmark)]
    trials, scorer = gather(recorder, observer, predictors, lambda _: [*own, *benchmark])
    resampling = scorer.resampling
    assessments = {
        name: _assess(calibrated, known[name], trials, benchmark, own, resampling)
        for name, calibrated in fitted.items()
    }
    metric, count = saved.calibration.metric, len(np.unique(trials["position"]))
    return Evaluation(
        plan.suite.name, metric, count, assessments, fitted, benchmark, own, trials, recorder.folder
    )


def by_name(conditions: Sequence[wb.Condition]) -> dict[str, list[wb.Condition]]:
    names = dict.fromkeys(condition.name for condition in conditions)
    return {
        name: [condition for condition in conditions if condition.name == name] for name in names
    }


def _assess(
    fitted: Calibrated,
    saved: SavedPredictor,
    trials: Trials,
    benchmark: Sequence[wb.Condition],
    own: Sequence[wb.Condition],
    resampling: Any,
) -> Assessment:
    def pair(conditions: Sequence[wb.Condition]) -> tuple[Any, Any]:
        part = trials.under(conditions)
        return fitted.estimate(part.signals(fitted.predictor)), part["score"]

    scored = [condition for condition in own if len(trials.under([condition]))]
    unseen = [condition for condition in scored if saved.familiarity(condition) == "unseen"]
    estimates, true = pair(benchmark)
    weights = resampling.weights[:, trials.under(benchmark)["position"]]
    draws = [agreement(np.nan_to_num(estimates.score), true, row) for row in weights if row.any()]
    intervals = {
        key: resampling.estimate(np.array([draw[key] for draw in draws])) for key in draws[0]
    }
    return Assessment.of(
        estimates,
        true,
        predictor=fitted.predictor.name,
        intervals={
            key: (estimate.low, min(estimate.high, 1) if key == "pearson" else estimate.high)
            for key, estimate in intervals.items()
            if estimate.high is not None
        },
        perturbations={name: Accuracy.of(*pair(part)) for name, part in by_name(benchmark).items()},
        conditions={
            condition.id: ConditionAccuracy.of(
                *pair([condition]), calibration=saved.familiarity(condition)
            )
            for condition in scored
        },
        unseen=[condition.id for condition in unseen],
        unseen_together=Accuracy.of(*pair(unseen)) if unseen else None,
    )
