"""Scores a fitted monitor on labelled frames that it has not met."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from washboard.errors import InputError
from washboard.monitoring.accuracy import Accuracy, agreement
from washboard.monitoring.calibration import Calibrated
from washboard.monitoring.fitting import expanded
from washboard.monitoring.saved import Familiarity, SavedMonitor, SavedPredictor
from washboard.monitoring.trials import Trials, apart, gather
from washboard.plan import Plan
from washboard.running.runner import Runner
from washboard.scoring.resampling import Resampling, choose_resampling
from washboard.suite.conditions import Condition
from washboard.tools.messages import abridge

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
    benchmark: Sequence[Condition]
    conditions: Sequence[Condition]
    trials: Trials
    folder: Path

    @property
    def default(self) -> Assessment:
        return next(iter(self.assessments.values()))

    def as_json(self) -> dict[str, Any]:
        """`monitor.json`: the default's figures at the top, and each predictor's under its name."""
        keys = {"format": FORMAT, "name": self.name, "metric": self.metric, "samples": self.samples}
        each = {name: one.model_dump(mode="json") for name, one in self.assessments.items()}
        top = keys | self.default.model_dump(mode="json")
        return top | {name: figures for name, figures in each.items() if name not in top}


def check_new_frames(saved: SavedMonitor, plan: Plan) -> None:
    met = {*saved.calibration.training_frames, *saved.calibration.calibration_frames}
    if known := [name for at, name in enumerate(plan.ids) if plan.picture_digest(at) in met]:
        raise InputError(
            f"{plan.suite.dataset.place}: {saved.folder} was fitted on {len(known)} of these "
            f"frames ({abridge(known, 3)}), which would flatter it. Evaluate it on other frames."
        )


def evaluate(saved: SavedMonitor, runner: Runner, folder: Path) -> Evaluation:
    plan, observer, known = runner.plan, saved.attach(runner.subject), saved.calibration.predictors
    fitted = {name: saved.predictor(plan.suite.registry, name) for name in known}
    predictors = [one.predictor for one in fitted.values()]
    [benchmark] = expanded(plan.suite, {"benchmark": predictors[0].benchmark}).values()
    clean, *others = plan.suite.conditions
    own = [clean, *apart(others, benchmark)]
    with runner.under({"suite": own[1:], "benchmark": benchmark}) as both:
        trials = gather(both, observer, predictors, lambda _: both.plan.suite.conditions, folder)
    resampling = _resampling(plan, trials)
    assessments = {
        name: _assess(one, known[name], trials, benchmark, own, resampling)
        for name, one in fitted.items()
    }
    metric, count = saved.calibration.metric, len(np.unique(trials["position"]))
    return Evaluation(
        plan.suite.name, metric, count, assessments, fitted, benchmark, own, trials, folder
    )


def by_name(conditions: Sequence[Condition]) -> dict[str, list[Condition]]:
    names = dict.fromkeys(one.name for one in conditions)
    return {name: [one for one in conditions if one.name == name] for name in names}


def _assess(
    fitted: Calibrated,
    saved: SavedPredictor,
    trials: Trials,
    benchmark: Sequence[Condition],
    own: Sequence[Condition],
    resampling: Resampling,
) -> Assessment:
    def pair(conditions: Sequence[Condition]) -> tuple[Any, Any]:
        part = trials.under(conditions)
        return fitted.estimate(part.signals(fitted.predictor)), part["score"]

    scored = [one for one in own if len(trials.under([one]))]
    unseen = [one for one in scored if saved.familiarity(one) == "unseen"]
    estimates, true = pair(benchmark)
    weights = resampling.weights[:, trials.under(benchmark)["position"]]
    draws = [agreement(np.nan_to_num(estimates.score), true, row) for row in weights if row.any()]
    intervals = {
        key: resampling.estimate(np.array([one[key] for one in draws])) for key in draws[0]
    }
    return Assessment.of(
        estimates,
        true,
        predictor=fitted.predictor.name,
        intervals={
            key: (one.low, min(one.high, 1) if key == "pearson" else one.high)
            for key, one in intervals.items()
            if one.high is not None
        },
        perturbations={name: Accuracy.of(*pair(part)) for name, part in by_name(benchmark).items()},
        conditions={
            one.id: ConditionAccuracy.of(*pair([one]), calibration=saved.familiarity(one))
            for one in scored
        },
        unseen=[one.id for one in unseen],
        unseen_together=Accuracy.of(*pair(unseen)) if unseen else None,
    )


def _resampling(plan: Plan, trials: Trials) -> Resampling:
    count, groups = len(plan.samples), [one.group for one in plan.samples]
    totals, rows = (np.bincount(trials["position"], w, count) for w in (trials["score"], None))
    means = np.divide(totals, rows, out=np.full(count, np.nan), where=rows > 0)
    grouped = groups if any(group is not None for group in groups) else None
    return choose_resampling([means], count, grouped, plan.sequence, plan.suite.seed)
