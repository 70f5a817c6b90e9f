"""Scores the model on validation data, from inputs that are perturbed and resized only once."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins._memory import Memory

_INPUT_MEGABYTES = 1024
_DRAWS = 200


class Validator:
    def __init__(self, engine: wb.Engine) -> None:
        """The engine's plan holds the validation samples, their conditions and one metric."""
        self.engine, self._inputs = engine, Memory(_INPUT_MEGABYTES)
        conditions = engine.plan.suite.conditions
        self._changing = [condition for condition in conditions if _may_ask_model(condition)]
        self._fixed = [condition for condition in conditions if not _may_ask_model(condition)]

    def scores(self) -> dict[str, float]:
        """The headline score under each condition, where it has one."""
        as_they_are = np.ones((1, len(self.engine.plan.samples)))
        scores = {name: float(score) for name, [score] in self._score(as_they_are).items()}
        return {name: score for name, score in scores.items() if np.isfinite(score)}

    def clean_draws(self) -> wb.Array:
        """The clean score, followed by that of each resample. Every call has the same resamples."""
        count = len(self.engine.plan.samples)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _DRAWS)
        return self._score(np.vstack([np.ones(count), draws]))[wb.CLEAN]

    def _score(self, weights: wb.Array) -> dict[str, wb.Array]:
        plan, task = self.engine.plan, self.engine.subject.task
        [metric], positions = plan.metrics, range(len(plan.samples))
        rows = dict(tools.in_parallel(self._records, positions, self.engine.workers))
        scores = {}
        for condition in plan.suite.conditions:
            records = wb.Records.from_rows(task, [rows[condition.id, at] for at in positions])
            with tools.blame(f"The metric {metric.name} failed on {condition.id}"):
                scores[condition.id] = _score_or_nan(metric, records, weights)
        return scores

    def _records(self, position: int) -> Iterator[tuple[tuple[str, int], wb.Record]]:
        engine = self.engine
        kept = self._inputs.get(
            position, lambda: list(engine.prepare([position], self._fixed)), _arrays
        )
        outcomes = [*map(replace, kept), *engine.prepare([position], self._changing)]
        for batch in engine.predict(outcomes):
            for outcome in batch:
                with tools.blame(f"Scoring validation {outcome} failed"), tools.located(outcome):
                    record = engine.subject.task.record(outcome.prediction, outcome.label)
                yield (outcome.condition.id, position), record


def _score_or_nan(metric: wb.Metric, records: wb.Records, weights: wb.Array) -> wb.Array:
    try:
        with np.errstate(invalid="ignore", divide="ignore"):
            return metric.score(records, weights)
    except wb.Undefined:
        return np.full(len(weights), np.nan)


def _may_ask_model(condition: wb.Condition) -> bool:
    """Such a condition gives other pixels once the model has changed."""
    return condition.perturbation is not None and condition.perturbation.may_ask_model


def _arrays(outcomes: list[wb.Outcome]) -> Iterator[Any]:
    for outcome in outcomes:
        prepared = outcome.input
        yield from (prepared.image, prepared.change, prepared.processed, outcome.label)
