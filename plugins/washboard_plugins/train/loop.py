"""The one training loop: a round of steps, a validation and a checkpoint, until the method ends."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

import washboard as wb
from washboard import tools
from washboard_plugins.train.checkpoint import WEIGHTS, Checkpoint, write_tensors
from washboard_plugins.train.feed import Feed
from washboard_plugins.train.log import Log
from washboard_plugins.train.method import Course, Lesson, Method, Round
from washboard_plugins.train.optimizers import pace
from washboard_plugins.train.trainee import Trainee
from washboard_plugins.train.validation import Validator


class Diverged(Exception):
    """The loss, the weights or the scores are no longer finite."""


@dataclass(frozen=True, eq=False)
class Trainer:
    """`course.subject` holds the weights of the last good round; `trainee` runs ahead of it."""

    method: Method
    course: Course
    trainee: Trainee
    feed: Feed
    validator: Validator
    log: Log
    threads: int
    progress: bool

    @property
    def module(self) -> torch.nn.Module:
        return self.course.subject.network.function  # type: ignore[return-value]

    def run(self, folder: Path) -> Log:
        """Train, or go on from the folder's checkpoint, and write the weights."""
        if (saved := Checkpoint.load(folder, self.log)) is None:
            first = Round(step=0, stage="start", scores=self._validate([]))
            saved = self._save(folder, [first], self.trainee.module.state_dict())
        self.trainee.restore(saved.weights, saved.optimizers)
        self.module.load_state_dict(saved.weights)
        title, done = f"Training ({self.method.name})", saved.log.rounds[-1].step
        try:
            with tools.progress_bar(title, self.course.steps, done=done, show=self.progress) as bar:
                while (lesson := self._next(saved.log.rounds)) and lesson.steps > 0:
                    saved = self._round(folder, saved, lesson, bar)
        except Diverged:
            write_tensors(folder / WEIGHTS, saved.weights)
            raise wb.PluginError(
                f"The loss or its gradient stopped being finite, so the training stopped. "
                f"{folder / WEIGHTS} holds the last good weights, from step "
                f"{saved.log.rounds[-1].step:,}. Try a lower --learning-rate, in another --out."
            ) from None
        self.module.load_state_dict(saved.weights)
        write_tensors(folder / WEIGHTS, saved.weights)
        return saved.log

    def _next(self, history: list[Round]) -> Lesson | None:
        if not history[-1].kept or history[-1].step >= self.course.steps:
            return None
        with tools.blame(f"The method {self.method.name} failed"):
            lesson = self.method.lesson(replace(self.course, history=history))
        return replace(lesson, steps=min(lesson.steps, self.course.steps - history[-1].step))

    def _round(
        self, folder: Path, before: Checkpoint, lesson: Lesson, advance: Callable[[int], None]
    ) -> Checkpoint:
        history = before.log.rounds
        started = time.perf_counter()
        losses, waited = self._steps(lesson, history[-1].step, advance)
        seconds = time.perf_counter() - started
        self.module.load_state_dict(self.trainee.module.state_dict())
        if wb.CLEAN not in (scores := self._validate(history)) or len(scores) < 2:
            raise Diverged
        finished = Round(
            step=history[-1].step + lesson.steps,
            stage=lesson.stage,
            note=lesson.note,
            loss=fmean(losses),
            scores=scores,
            seconds=seconds,
            waited=waited,
        )
        with tools.blame(f"The method {self.method.name} failed"):
            kept = self.method.keeps(replace(self.course, history=[*history, finished]))
        weights = self.module.state_dict() if kept else before.weights
        return self._save(folder, [*history, finished.model_copy(update={"kept": kept})], weights)

    def _steps(
        self, lesson: Lesson, first: int, advance: Callable[[int], None]
    ) -> tuple[list[float], float]:
        """Each step's loss, and the seconds spent waiting for examples."""
        losses, waited, peak = [], 0.0, self.method.learning_rate or 0
        threads = torch.get_num_threads()
        torch.set_num_threads(max(1, self.threads - self.feed.workers))
        torch.manual_seed(self.log.seed + first)  # for dropout
        try:
            with closing(self.feed.batches(lesson, first)) as batches:
                for step in range(first, first + lesson.steps):
                    asked = time.perf_counter()
                    batch = next(batches)
                    waited += time.perf_counter() - asked
                    with tools.blame(f"Step {step + 1:,} of the training failed"):
                        rate = peak * pace(step, self.course.steps)
                        loss = self.trainee.learn(batch, self.method.objective, rate)
                    if loss is None:
                        raise Diverged
                    losses.append(loss)
                    advance(1)
        finally:
            torch.set_num_threads(threads)
        if not all(parameter.isfinite().all() for parameter in self.trainee.parameters):
            raise Diverged
        return losses, waited

    def _validate(self, history: list[Round]) -> dict[str, float]:
        return self.validator.scores(first=not history)

    def _save(
        self, folder: Path, rounds: list[Round], weights: dict[str, torch.Tensor]
    ) -> Checkpoint:
        log = self.log.model_copy(update={"rounds": rounds})
        copies = {name: tensor.detach().clone() for name, tensor in weights.items()}
        (checkpoint := Checkpoint(log, copies, self.trainee.state())).save(folder)
        return checkpoint
