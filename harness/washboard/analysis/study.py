"""Evaluates conditions that are chosen along the way. Each round is a small run, so it resumes."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

from washboard.api.audit import CLEAN
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.gallery import Gallery
from washboard.running.manifest import describe, fingerprint
from washboard.running.pictures import draw_gallery
from washboard.running.recording import record, start
from washboard.running.runner import Probe, Runner
from washboard.scoring.resampling import Resampling
from washboard.scoring.results import Estimate, MetricInfo, Results
from washboard.scoring.score import score
from washboard.scoring.scorer import Scorer, as_drop
from washboard.store import StoredRun
from washboard.suite.conditions import Condition
from washboard.tools.fingerprint import digest


class Point(BaseModel):
    """The headline score under one condition."""

    condition: str
    strength: float
    score: Estimate
    drop: Estimate
    """How much worse than clean, sample by sample."""


class Analysis(BaseModel):
    """What the result of every analysis holds."""

    format: int = 1
    clean: Results
    """The run on the clean samples."""
    folder: Path | None = Field(None, exclude=True)

    @property
    def metric(self) -> MetricInfo:
        return self.clean.metrics[self.clean.headline]

    def __repr__(self) -> str:
        scope = f"{self.clean.name}: {self.clean.samples} samples"
        return f"<{type(self).__name__} of {scope}, in {self.folder}>"

    __str__ = __repr__


@dataclass(eq=False)
class Study:
    """A model, its samples, and a folder of rounds."""

    runner: Runner
    folder: Path
    probe: Probe | None = None
    _per_sample: dict[str, Array] = field(default_factory=dict, init=False)
    _resamplings: list[Resampling] = field(default_factory=list, init=False)

    @cached_property
    def clean(self) -> Scorer:
        """Evaluated once, and copied into every round."""
        scorer = self._round((), CLEAN, None)
        if (estimate := point(scorer, Condition()).score).value is None:
            raise InputError(
                f"The clean samples have no {scorer.headline.name} to drop from: "
                f"{estimate.reason}. See `washboard run` on this suite, or choose another metric."
            )
        return scorer

    @cached_property
    def clean_results(self) -> Results:
        return score(self.clean)

    @property
    def resampling(self) -> Resampling:
        """The coarsest that any round has needed."""
        return min([self.clean.resampling, *self._resamplings], key=lambda one: one.count)

    def evaluate(self, conditions: Sequence[Condition], title: str) -> Scorer:
        """`title` is for the progress bar."""
        return self._round(conditions, title, self.clean.run)

    def points(self, conditions: Sequence[Condition], title: str) -> list[Point]:
        scorer = self.evaluate(conditions, title)
        return [point(scorer, condition) for condition in conditions]

    def on(self, positions: Sequence[int]) -> "Study":
        """The same model on some of the samples."""
        return Study(replace(self.runner, plan=self.runner.plan.take(positions)), self.folder)

    def gallery(self, conditions: Sequence[Condition]) -> Gallery:
        """Pictures of conditions that have been evaluated."""
        scores = {name: self._per_sample[name] for name in (CLEAN, *(c.id for c in conditions))}
        with self.runner.under({"shown": conditions}) as runner:
            return draw_gallery(runner, scores)

    def _round(
        self, conditions: Sequence[Condition], title: str, clean: StoredRun | None
    ) -> Scorer:
        plan = self.runner.plan
        titled = replace(self.runner, plan=plan.with_suite(replace(plan.suite, name=title)))
        with titled.under({"round": conditions} if conditions else {}) as runner:
            manifest = describe(runner).model_copy(update={"name": plan.suite.name})
            key = digest(
                fingerprint(manifest) or uuid.uuid4().hex, self.probe and self.probe.identity
            )
            start(folder := self.folder / key[:16], manifest)
            if clean and not StoredRun.open(folder).parts:
                clean.copy_records(folder)
            scorer = Scorer.of(
                record(replace(runner, probe=self.probe), folder), plan.suite.registry
            )
        self._per_sample |= scorer.per_sample
        self._resamplings.append(replace(scorer.resampling))  # without its cached weights
        return scorer


def drops(scorer: Scorer, condition: Condition) -> Array:
    """The drop in the headline score, then the drop under each resample."""
    metric = scorer.headline
    return as_drop(metric, scorer.values(metric, condition.id) - scorer.values(metric, CLEAN))


def point(scorer: Scorer, condition: Condition) -> Point:
    metric, estimate = scorer.headline, scorer.resampling.estimate
    value = estimate(scorer.values(metric, condition.id), metric.unit)
    value.reason = scorer.reasons.get((metric.name, condition.id), value.reason)
    drop = estimate(drops(scorer, condition))
    return Point(condition=condition.id, strength=condition.strength, score=value, drop=drop)
