"""Checks a training before it starts, and works out what its options leave open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.train.command import TrainCommand
from washboard_plugins.train.feed import Feed
from washboard_plugins.train.log import Log
from washboard_plugins.train.loop import Trainer
from washboard_plugins.train.method import Candidate, Course, Example, Method
from washboard_plugins.train.splits import Splits, read_splits
from washboard_plugins.train.trainee import Trainee, has_trained_norms, trainable_copy
from washboard_plugins.train.validation import Validator

_EPOCHS, _MOST_STEPS = 300, 10_000
_BATCH, _LARGE_BATCH, _SMALL_INPUT = 8, 32, 128 * 128
_FEWEST_CHECKED = 8
_SCRATCH_RATE, _USUAL_RATE = 0.002, 1e-4
_RATES = {"steering": 0.002, "detection": 0.0005}
"""Peak rates at which the usual models of these tasks can be fine-tuned."""
_DEPTHS = {"detection": 0.2}
"""The share of a trained model's layers, from the input on, that learn. Otherwise all do."""


@dataclass(frozen=True, eq=False)
class Setup:
    """A training that is ready to start. Seed torch first: a factory may draw its weights."""

    command: TrainCommand
    method: Method
    original: wb.Subject
    subject: wb.Subject
    """With a copy of the module, which the training changes."""
    example: Example
    training: wb.Plan
    validation: wb.Plan
    """The samples that score each round, under the basis."""
    log: Log

    @classmethod
    def of(cls, command: TrainCommand, test: wb.Plan, method: Method) -> Self:
        splits = read_splits(test, command.settings.threads)
        name, basis = _basis(test.suite)
        training = splits.training.with_suite(scenarios={name: basis})
        original = wb.Engine.load(training, command.settings)
        with tools.located(test.suite.place):
            scene = training.scene(0)
            example = Example(original.prepare(scene), scene.label)
            subject = trainable_copy(
                original,
                example,
                scratch=command.scratch,
                frequency_branch=command.frequency_branch,
            )
        small = np.prod(example.input.view.size) <= _SMALL_INPUT
        batch_size = command.batch_size or (_LARGE_BATCH if small else _BATCH)
        steps = method.steps or min(-(-_EPOCHS * len(training.ids) // batch_size), _MOST_STEPS)
        method = _completed(method, steps, subject, scratch=command.scratch)
        # A validation scores about a third as many inputs as a round trains on.
        affordable = steps * batch_size // method.rounds // (3 * (len(basis) + 1))
        metric = _metric(splits.validation)
        validation = splits.validation.limited(max(affordable, _FEWEST_CHECKED))
        validation = validation.with_suite(scenarios={name: basis}, metrics=(metric,))
        seen = {condition.info().perturbation or "" for condition in basis}
        log = Log(
            method={"type": method.name, **method.model_dump(mode="json")},
            basis=name,
            seen=sorted(seen) if method.uses_basis else [],
            batch_size=batch_size,
            scratch=command.scratch,
            frequency_branch=command.frequency_branch,
            seed=test.suite.seed,
            metric=metric.title or metric.name,
            higher_is_better=metric.higher_is_better,
            samples={"training": len(training.ids), "validation": len(validation.ids)},
            fingerprints=_fingerprints(original, method, basis, splits),
            notes=[*splits.notes, *filter(None, [method.caveat()])],
        )
        return cls(command, method, original, subject, example, training, validation, log)

    def check_same_model(self, folder: Path) -> None:
        """A checkpoint resumes as any records do: only if the original model answers as it did."""
        subject, plan = self._validating(self.original), self.validation.limited(2)
        settings = replace(self.command.settings, progress=False)
        with (
            wb.Engine.around(subject, plan.with_suite(scenarios={}), settings) as engine,
            wb.Recorder.open(engine.tried(), folder, "train", reuse=self.command.reuse) as recorder,
        ):
            recorder.finishes = False
            recorder.evaluate(plan.suite.conditions)

    @contextmanager
    def trainer(self) -> Iterator[Trainer]:
        settings, method, log = self.command.settings, self.method, self.log
        basis = {
            condition.id: Candidate(condition.perturbation, condition.strength, condition.info())
            for condition in self.training.suite.conditions
            if condition.perturbation
        }
        # On a CPU the steps need most of the cores; on a GPU they need one.
        on_cpu = self.subject.network.device == "cpu"
        workers = settings.threads // 3 if on_cpu else settings.threads - 1
        with wb.Engine.around(self.subject, self.training, settings) as engine:
            subject = engine.subject
            with tools.located(self.training.suite.place):
                trainee = Trainee(subject, self.example, method.optimizer, method.depth or 1)
            feed = Feed(self.training, log.batch_size, max(1, workers))
            course = Course(
                subject, basis, method.steps or 0, [], 1 if log.higher_is_better else -1
            )
            validator = Validator(
                replace(engine, plan=self.validation, subject=self._validating(subject))
            )
            yield Trainer(
                method, course, trainee, feed, validator, log, settings.threads, settings.progress
            )

    def _validating(self, subject: wb.Subject) -> wb.Subject:
        """The same model, with the task as the validation set declares it."""
        return replace(subject, task=wb.replaced(self.validation.task, model=subject.task.model))


def _completed(method: Method, steps: int, subject: wb.Subject, *, scratch: bool) -> Method:
    task = subject.task.name
    rate = _SCRATCH_RATE if scratch else _RATES.get(task, _USUAL_RATE)
    depth = _DEPTHS.get(task, 1) if has_trained_norms(subject.network.function) else 1
    return wb.replaced(
        method, steps=steps, learning_rate=method.learning_rate or rate, depth=method.depth or depth
    )


def _metric(plan: wb.Plan) -> wb.Metric:
    labelled = [metric for metric in plan.metrics if metric.needs_labels]
    return labelled[0] if labelled else plan.task.default_metrics[0]()


def _basis(suite: wb.Suite) -> tuple[str, tuple[wb.Condition, ...]]:
    name = suite.sections["train"].basis
    if name not in suite.scenarios:
        raise wb.InputError(
            f"{suite.place}: `train.basis` is '{name}', but there is no such scenario. Add "
            f"`{name}: [basic]` to `scenarios`, or name another. {tools.suggest(name, suite.scenarios)}"
        )
    for condition in suite.scenarios[name]:
        if condition.perturbation and condition.perturbation.needs_clip:
            raise wb.InputError(
                f"{suite.place}: {condition.name} acts on clips, and `train` shows a model single "
                f"frames. Take it out of the scenario '{name}'."
            )
    return name, suite.scenarios[name]


def _fingerprints(
    subject: wb.Subject, method: Method, basis: tuple[wb.Condition, ...], splits: Splits
) -> dict[str, str | None]:
    perturbations = [condition.perturbation for condition in basis]
    return {
        "model": tools.digest_or_none(
            subject.model, subject.preprocessing, subject.network.identity
        ),
        "training data": splits.training.fingerprint,
        "validation data": splits.validation.fingerprint,
        "basis": tools.digest_or_none(basis),
        "task": tools.digest_or_none(subject.task, splits.validation.task),
        "code of Washboard or a plugin": tools.code_digest(subject.task, method, perturbations),
    }
