"""Checks a training before it starts, and works out what its options leave open."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import torch

from washboard.api.options import replaced
from washboard.api.training import Candidate, Course, Example, Method
from washboard.errors import InputError
from washboard.inference.subject import Subject
from washboard.plan import Plan
from washboard.running.parallel import one_thread_each
from washboard.running.runner import Runner
from washboard.running.settings import Settings
from washboard.suite.conditions import Condition
from washboard.suite.suite import Suite
from washboard.tools.fingerprint import code_digest, digest_or_none
from washboard.tools.messages import blame, located, suggest
from washboard.training.feed import Feed
from washboard.training.log import Log
from washboard.training.loop import Trainer
from washboard.training.splits import read_splits
from washboard.training.student import Student, has_trained_norms, trainable_copy
from washboard.training.validation import Validator

_EPOCHS, _MOST_STEPS = 300, 10_000
_SCRATCH_RATE = 0.002
_BATCH, _LARGE_BATCH, _SMALL_INPUT = 8, 32, 128 * 128
_FEWEST_CHECKED = 8


@contextmanager
def open_trainer(
    test: Plan, method: Method, settings: Settings, *, scratch: bool, frequency_branch: bool
) -> Iterator[Trainer]:
    suite = test.suite
    splits = read_splits(test, settings.threads)
    name, conditions = _basis(suite)
    training, validation = splits.training, splits.validation
    with torch.random.fork_rng(), one_thread_each():
        torch.manual_seed(suite.seed)  # a factory without weights draws its own
        with blame("Loading the model failed"):
            original = suite.require_model().load(training.task, settings.device)
        with located(suite.file or "suite"):
            original.task.check(labelled=True)
            scene = training.scene(0)
            probe = Example(original.prepare(scene), scene.label)
            subject = trainable_copy(
                original, probe, scratch=scratch, frequency_branch=frequency_branch
            )
        small = np.prod(probe.input.view.size) <= _SMALL_INPUT
        batch_size = settings.batch_size or (_LARGE_BATCH if small else _BATCH)
        steps = method.steps or min(-(-_EPOCHS * len(training.ids) // batch_size), _MOST_STEPS)
        rate = method.learning_rate or (_SCRATCH_RATE if scratch else subject.task.learning_rate)
        pretrained = has_trained_norms(subject.network.function)
        depth = method.depth or (subject.task.depth if pretrained else 1)
        method = replaced(method, steps=steps, learning_rate=rate, depth=depth)
        # A validation scores about a third as many inputs as a round trains on.
        affordable = steps * batch_size // method.rounds // (3 * (len(conditions) + 1))
        checked = validation.limited(max(affordable, _FEWEST_CHECKED))
        validator = Validator(checked, batch_size, settings.threads)
        basis = {
            one.id: Candidate(one.perturbation, one.strength, one.info())
            for one in conditions
            if one.perturbation
        }
        log = Log(
            method={"type": method.name, **method.model_dump(mode="json")},
            basis=name,
            seen=sorted(
                {one.info.perturbation or "" for one in basis.values() if method.uses_basis}
            ),
            batch_size=batch_size,
            scratch=scratch,
            frequency_branch=frequency_branch,
            seed=suite.seed,
            metric=validator.metric.title or validator.metric.name,
            higher_is_better=validator.metric.higher_is_better,
            samples={"training": len(training.ids), "validation": len(checked.ids)},
            fingerprints=_fingerprints(original, method, conditions, training, validation),
            notes=[*splits.notes, *filter(None, [method.caveat()])],
        )
        examinee = replace(subject, task=replaced(validation.task, model=subject.task.model))
        sign = 1 if validator.metric.higher_is_better else -1
        # On a CPU the steps need most of the cores; on a GPU they need one.
        workers = settings.threads // 3 if subject.network.device == "cpu" else settings.threads - 1
        runner = Runner(training, subject, settings)
        with subject.network.running(), runner.under({name: conditions}):
            with located(suite.file or "suite"):
                student = Student(subject, probe, method.optimizer, depth)
            feed = Feed(training, batch_size, max(1, workers))
            course = Course(subject, basis, steps, [], sign)
            yield Trainer(method, course, student, feed, validator, examinee, log, settings)


def _basis(suite: Suite) -> tuple[str, tuple[Condition, ...]]:
    assert suite.train is not None
    if (name := suite.train.basis) not in suite.scenarios:
        raise InputError(
            f"{suite.file or 'suite'}: `train.basis` is '{name}', but there is no such scenario. "
            f"Add `{name}: [basic]` to `scenarios`, or name another. {suggest(name, suite.scenarios)}"
        )
    return name, suite.scenarios[name]


def _fingerprints(
    subject: Subject,
    method: Method,
    conditions: tuple[Condition, ...],
    training: Plan,
    validation: Plan,
) -> dict[str, str | None]:
    perturbations = [one.perturbation for one in conditions]
    identity = (subject.model, subject.preprocessing, subject.network.identity)
    return {
        "model": digest_or_none(*identity),
        "training data": training.fingerprint,
        "validation data": validation.fingerprint,
        "basis": digest_or_none(conditions),
        "task": digest_or_none(subject.task, validation.task),
        "code of Washboard or a plugin": code_digest(subject.task, method, perturbations),
    }
