"""Checks a training before it starts, and puts its parts together."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import washboard as wb
from washboard import tools
from washboard_plugins.train import copying, defaults
from washboard_plugins.train.answers import with_labels
from washboard_plugins.train.command import TrainCommand
from washboard_plugins.train.feed import Feed
from washboard_plugins.train.log import Log
from washboard_plugins.train.loop import Trainer
from washboard_plugins.train.method import Candidate, Course, Example, Method
from washboard_plugins.train.nudges import Nudge, nudge_for
from washboard_plugins.train.selection import copied
from washboard_plugins.train.splits import Splits, read_splits
from washboard_plugins.train.trainee import Trainee
from washboard_plugins.train.validation import Validator

_FEWEST_VALIDATED, _MOST_VALIDATED_CLEAN = 8, 500
_EXAMPLES_PER_VALIDATED_INPUT = 4
_PIXELS_PER_CORE = 110_000  # with less of a batch, a thread mostly waits for the interpreter
_NO_LABELS = (
    "The validation data has no labels, so its scores are agreement with the original model's "
    "answers on clean frames. They cannot show a loss of clean accuracy; only a labelled test can."
)


@dataclass(frozen=True, eq=False)
class Setup:
    """A training that is ready to start. Seed torch first: a factory may draw its weights."""

    command: TrainCommand
    method: Method
    original: wb.Subject
    subject: wb.Subject
    """With a copy of the module, which the training changes."""
    example: Example
    splits: Splits
    nudge: Nudge
    log: Log

    @classmethod
    def of(cls, command: TrainCommand, test: wb.Plan, method: Method) -> Self:
        splits = read_splits(test, command.settings.threads)
        basis_name, basis = _basis(test.suite)
        original = wb.Engine.load(splits.training, command.settings)
        with tools.located(test.suite.place):
            copying.check_trainable(original)
            with original.network.running():
                scene = with_labels(splits.training, original).scene(0)
                nudge = nudge_for(splits.training, original)
                example = Example(original.prepare(scene), scene.label)
                subject = copying.trainable_copy(
                    original,
                    example,
                    scratch=command.scratch,
                    frequency_branch=command.frequency_branch,
                )
        size, samples = example.input.view.size, splits.counts()
        batch_size = command.batch_size or defaults.batch_size_for(size)
        method = defaults.completed(
            method, subject, size, samples["training"] / batch_size, scratch=command.scratch
        )
        examples_per_round = (method.steps or 0) * batch_size // method.rounds
        affordable = examples_per_round // (_EXAMPLES_PER_VALIDATED_INPUT * (len(basis) + 1))
        samples["validation"] = min(samples["validation"], max(affordable, _FEWEST_VALIDATED))
        metric, seen = (
            _metric(splits.validation),
            {each.info().perturbation or "" for each in basis},
        )
        remarks = [method.caveat(), nudge.note if method.nudges else ""]
        log = Log(
            method={"type": method.name, **method.model_dump(mode="json")},
            basis=basis_name,
            seen=sorted(seen) if method.uses_basis else [],
            batch_size=batch_size,
            scratch=command.scratch,
            frequency_branch=command.frequency_branch,
            seed=test.suite.seed,
            metric=metric.title or metric.name,
            unit=metric.unit,
            higher_is_better=metric.higher_is_better,
            labelled_validation=splits.validation.labelled,
            samples=samples,
            fingerprints=_fingerprints(original, method, basis, splits),
            notes=splits.notes + ([] if splits.validation.labelled else [_NO_LABELS]),
            remarks=[remark for remark in remarks if remark],
        )
        return cls(command, method, original, subject, example, splits, nudge, log)

    def check_same_model(self, folder: Path) -> None:
        """A checkpoint resumes as any records do: only if the original model answers as it did."""
        plan = self.splits.validation.limited(2).with_suite(scenarios={}, metrics=())
        settings = replace(self.command.settings, progress=False)
        with (
            wb.Engine.around(self._validating(self.original), plan, settings) as engine,
            wb.Recorder.open(engine.tried(), folder, "train", reuse=self.command.reuse) as recorder,
        ):
            recorder.finishes = False
            recorder.evaluate(plan.suite.conditions)

    @contextmanager
    def trainer(self) -> Iterator[Trainer]:
        settings, method, log = self.command.settings, self.method, self.log
        scenarios = dict([_basis(self.splits.training.suite)])
        training = with_labels(self.splits.training, self.original).with_suite(scenarios=scenarios)
        further = self.splits.unlabelled and with_labels(self.splits.unlabelled, self.original)
        basis = {
            condition.id: Candidate(condition.perturbation, condition.strength, condition.info())
            for condition in training.suite.conditions
            if condition.perturbation
        }
        parts, feeders = self._division()
        with (
            self.original.network.running(),
            wb.Engine.around(self.subject, training, settings) as engine,
        ):
            with tools.located(training.suite.place):
                trainee = Trainee(engine.subject, self.example, method, parts)
            steps = method.steps or 0
            yield Trainer(
                method,
                Course(engine.subject, basis, steps, [], log.sign, self.nudge, trainee.teacher),
                trainee,
                start=copied(trainee.module.state_dict()),
                feed=Feed(training, further, log.batch_size, feeders),
                on_basis=self._validator(engine, log.samples["validation"], scenarios),
                on_clean=self._validator(engine, _MOST_VALIDATED_CLEAN, {}),
                log=log,
                cores=min(parts, settings.threads),
                progress=settings.progress,
            )

    def _division(self) -> tuple[int, int]:
        """Into how many parts a batch is split, and how many threads make the examples."""
        threads, batch_size = self.command.settings.threads, self.log.batch_size
        if self.subject.network.device != "cpu":
            return 1, max(1, threads - 1)
        worthwhile = math.ceil(
            batch_size * math.prod(self.example.input.view.size) / _PIXELS_PER_CORE
        )
        # One worker takes two parts in turn, so that it gets the same weights as two do.
        return min(worthwhile, batch_size, max(threads, 2)), max(1, threads // 2)

    def _validator(
        self, engine: wb.Engine, samples: int, scenarios: dict[str, tuple[wb.Condition, ...]]
    ) -> Validator:
        plan = self.splits.validation.limited(samples)
        plan = plan.with_suite(scenarios=scenarios, metrics=(_metric(plan),))
        plan = with_labels(plan, self._validating(self.original))
        return Validator(replace(engine, plan=plan, subject=self._validating(engine.subject)))

    def _validating(self, subject: wb.Subject) -> wb.Subject:
        """The same model, with the task as the validation set declares it."""
        task = wb.replaced(self.splits.validation.task, model=subject.task.model)
        return replace(subject, task=task)


def _metric(plan: wb.Plan) -> wb.Metric:
    """The first of the suite's metrics that the plan's labels can serve, or else the task's own."""
    usable = [metric for metric in plan.suite.metrics if metric.needs_labels and plan.labelled]
    return usable[0] if usable else plan.task.default_metrics[0]()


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
    perturbations, suite = [condition.perturbation for condition in basis], splits.training.suite
    cameras = [plan.suite.dataset.dataset.camera for plan in splits.learnt]
    return {
        "model": tools.digest_or_none(
            subject.model, subject.preprocessing, subject.network.identity
        ),
        "training data": splits.training.fingerprint,
        "unlabelled data": splits.unlabelled.fingerprint if splits.unlabelled else "",
        "validation data": splits.validation.fingerprint,
        "camera or car": tools.digest_or_none(cameras, suite.sections.get("drive")),
        "basis": tools.digest_or_none(basis),
        "task": tools.digest_or_none(subject.task, splits.validation.task),
        "code of Washboard or a plugin": tools.code_digest(subject.task, method, perturbations),
    }
