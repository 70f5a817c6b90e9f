"""The one training loop: a round of steps, a validation and a checkpoint, until the method ends."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import torch

import washboard as wb
from washboard import tools
from washboard_plugins.train.checkpoint import WEIGHTS, Checkpoint, write_tensors
from washboard_plugins.train.copying import module_of
from washboard_plugins.train.feed import Feed
from washboard_plugins.train.gradients import Map
from washboard_plugins.train.log import Log
from washboard_plugins.train.method import Course, Lesson, Method, Round
from washboard_plugins.train.optimizers import pace
from washboard_plugins.train.selection import Selection, Weights, averaged, copied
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
    start: Weights
    feed: Feed
    on_basis: Validator
    on_clean: Validator
    log: Log
    cores: int
    """How many a step uses."""
    progress: bool

    @property
    def module(self) -> torch.nn.Module:
        return module_of(self.course.subject)

    def run(self, folder: Path) -> Log:
        """Train, or go on from the folder's checkpoint, and write the weights that are kept."""
        saved = Checkpoint.load(folder, self.log) or self._save(folder, [self._first()], self.start)
        self.trainee.module.load_state_dict(saved.weights)
        self.trainee.optimizers.restore(saved.optimizers)
        self.module.load_state_dict(saved.weights)
        title, done = f"Training ({self.method.name})", saved.log.rounds[-1].step
        try:
            with tools.progress_bar(title, self.course.steps, done=done, show=self.progress) as bar:
                while lesson := self._next(saved.log.rounds):
                    saved = self._round(folder, saved, lesson, bar)
        except Diverged:
            log = self._finish(folder, saved)
            kept = f"{folder / WEIGHTS} holds the last good weights, from step {log.last.step:,}"
            raise wb.PluginError(
                "The loss or its gradient stopped being finite, so the training stopped. "
                f"{kept if log.share else 'No weights were written, since none beat the original'}. "
                "Try a lower --learning-rate, in another --out."
            ) from None
        return self._finish(folder, saved)

    def _first(self) -> Round:
        scores = self.on_basis.scores()
        if not _complete(scores):
            raise wb.InputError(
                f"{self.on_basis.engine.plan.suite.dataset.place}: the model has no "
                f"{self.log.metric} on these validation samples. Check that they hold something to "
                "find, and that its output is finite."
            )
        return Round(step=0, stage="start", scores=scores)

    def _next(self, history: list[Round]) -> Lesson | None:
        steps_left = self.course.steps - history[-1].step
        if not history[-1].kept or steps_left <= 0:
            return None
        with tools.blame(f"The method {self.method.name} failed"):
            lesson = self.method.lesson(replace(self.course, history=history))
        return replace(lesson, steps=min(lesson.steps, steps_left)) if lesson.steps > 0 else None

    def _round(
        self, folder: Path, before: Checkpoint, lesson: Lesson, advance: Callable[[int], None]
    ) -> Checkpoint:
        history = before.log.rounds
        started = time.perf_counter()
        losses, waited = self._steps(lesson, history[-1].step, advance)
        seconds = time.perf_counter() - started
        self.module.load_state_dict(self.trainee.module.state_dict())
        scores = self.on_basis.scores()
        if not _complete(scores):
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
        torch.manual_seed(self.log.seed + first)  # for dropout
        with self._on_cores() as parallel, closing(self.feed.batches(lesson, first)) as batches:
            for step in range(first, first + lesson.steps):
                asked = time.perf_counter()
                batch = next(batches)
                waited += time.perf_counter() - asked
                with tools.blame(f"Step {step + 1:,} of the training failed"):
                    loss = self.trainee.learn(batch, peak * pace(step, self.course.steps), parallel)
                if loss is None:
                    raise Diverged
                losses.append(loss)
                advance(1)
        if not all(parameter.isfinite().all() for parameter in self.trainee.parameters):
            raise Diverged
        return losses, waited

    @contextmanager
    def _on_cores(self) -> Iterator[Map]:
        """Give each replica a thread or, if there is only one, give torch the cores."""
        threads, divided = torch.get_num_threads(), len(self.trainee.replicas) > 1
        torch.set_num_threads(1 if divided else self.cores)
        try:
            with ThreadPoolExecutor(self.cores) as pool:
                yield pool.map if divided and self.cores > 1 else map
        finally:
            torch.set_num_threads(threads)

    def _finish(self, folder: Path, saved: Checkpoint) -> Log:
        """Leave the weights that are kept in the module and, unless the original's, in the folder."""

        def load(share: float) -> None:
            self.module.load_state_dict(averaged(self.start, saved.weights, share))

        log = saved.log
        if self.method.keep == "best" and not (log.scratch or log.averages):
            averages = Selection(log, load, self.on_basis, self.on_clean).averages()
            log = log.model_copy(update={"averages": averages})
            replace(saved, log=log).save(folder)
        load(log.share)
        if log.share:
            write_tensors(folder / WEIGHTS, self.module.state_dict())
        return log

    def _save(self, folder: Path, rounds: list[Round], weights: Weights) -> Checkpoint:
        log = self.log.model_copy(update={"rounds": rounds})
        checkpoint = Checkpoint(log, copied(weights), copied(self.trainee.optimizers.state()))
        checkpoint.save(folder)
        return checkpoint


def _complete(scores: dict[str, float]) -> bool:
    """Whether there is a clean score, and one under at least one condition."""
    return wb.CLEAN in scores and len(scores) > 1
