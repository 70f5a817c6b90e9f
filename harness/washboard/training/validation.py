"""Scores the model on validation data, from inputs that are perturbed and resized only once."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import islice
from typing import Any

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.perturbation import Perturbation
from washboard.api.records import Record, Records
from washboard.api.training import Course, Example
from washboard.errors import InputError, Undefined
from washboard.plan import Plan
from washboard.running.memory import Memory
from washboard.running.parallel import in_parallel
from washboard.tools.messages import blame, located

_INPUT_MEGABYTES = 1024


class Validator:
    def __init__(self, plan: Plan, batch_size: int, threads: int) -> None:
        self.plan, self.batch_size, self.threads = plan, batch_size, threads
        labelled = [metric for metric in plan.metrics if metric.needs_labels]
        self.metric = labelled[0] if labelled else plan.task.default_metrics[0]()
        self._inputs = Memory(_INPUT_MEGABYTES)

    def scores(self, course: Course) -> dict[str, float]:
        """The headline score when clean and under each condition of the basis."""
        positions = range(len(self.plan.samples))
        rows = dict(in_parallel(partial(self._records, course), positions, self.threads))
        scores = {}
        for name in (CLEAN, *course.basis):
            records = Records.from_rows(course.subject.task, [rows[name, at] for at in positions])
            with (
                blame(f"The metric {self.metric.name} failed on {name}"),
                suppress(Undefined),
                np.errstate(invalid="ignore", divide="ignore"),
            ):
                scores[name] = float(self.metric.score(records, np.ones((1, len(records))))[0])
        defined = {name: score for name, score in scores.items() if np.isfinite(score)}
        if not course.history and (CLEAN not in defined or len(defined) < 2):
            raise InputError(
                f"{self.plan.suite.dataset.place}: the model has no {self.metric.name} on these "
                "validation samples. Check that they hold labels, and that its output is finite."
            )
        return defined

    def _records(self, course: Course, position: int) -> Iterator[tuple[Any, Record]]:
        subject, names = course.subject, iter((CLEAN, *course.basis))
        scene = cache(lambda: self.plan.scene(position))

        def example(name: str) -> Example:
            chain = [] if name == CLEAN else [course.basis[name]]
            # One that defines `perturb` may look at the model, which has changed since.
            if chain and type(chain[0].perturbation).perturb is not Perturbation.perturb:
                return course.example(scene(), chain)
            return self._inputs.get(
                (name, position),
                lambda: course.example(scene(), chain),
                lambda one: (one.input.image, one.input.change, one.label),
            )

        culprit = f"validation sample {self.plan.ids[position]}"
        while batch := list(islice(names, self.batch_size)):
            with blame(f"Scoring {culprit} failed"), located(culprit):
                examples = list(map(example, batch))
                predictions = subject.predict([one.input for one in examples])
                records = list(map(subject.task.record, predictions, [e.label for e in examples]))
            yield from zip(((name, position) for name in batch), records, strict=True)
