"""Scores the model on validation data, from inputs that are perturbed and resized only once."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins._memory import Memory

_INPUT_MEGABYTES = 1024


class Validator:
    def __init__(self, engine: wb.Engine) -> None:
        """The engine's plan holds the validation samples, the basis and one metric."""
        self.engine, self._inputs = engine, Memory(_INPUT_MEGABYTES)
        conditions = engine.plan.suite.conditions
        self._changing = [condition for condition in conditions if _may_ask_model(condition)]
        self._fixed = [condition for condition in conditions if not _may_ask_model(condition)]

    def scores(self, *, first: bool) -> dict[str, float]:
        """The headline score when clean and under each condition of the basis, where it has one."""
        plan, task = self.engine.plan, self.engine.subject.task
        [metric], positions = plan.metrics, range(len(plan.samples))
        rows = dict(tools.in_parallel(self._records, positions, self.engine.workers))
        scores = {}
        for condition in plan.suite.conditions:
            records = wb.Records.from_rows(task, [rows[condition.id, at] for at in positions])
            with (
                tools.blame(f"The metric {metric.name} failed on {condition.id}"),
                suppress(wb.Undefined),
                np.errstate(invalid="ignore", divide="ignore"),
            ):
                scores[condition.id] = float(metric.score(records, np.ones((1, len(records))))[0])
        defined = {name: score for name, score in scores.items() if np.isfinite(score)}
        if first and (wb.CLEAN not in defined or len(defined) < 2):
            raise wb.InputError(
                f"{plan.suite.dataset.place}: the model has no {metric.name} on these validation "
                "samples. Check that they hold labels, and that its output is finite."
            )
        return defined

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


def _may_ask_model(condition: wb.Condition) -> bool:
    """Such a condition gives other pixels once the model has changed."""
    return condition.perturbation is not None and condition.perturbation.may_ask_model


def _arrays(outcomes: list[wb.Outcome]) -> Iterator[Any]:
    for outcome in outcomes:
        yield from (
            outcome.input.image,
            outcome.input.change,
            outcome.input.processed,
            outcome.label,
        )
