"""Evaluates conditions that are chosen along the way, a round at a time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field

import washboard as wb
from washboard import tools
from washboard.reports.page import Gallery
from washboard.results import Estimate, MetricInfo

_REPORT, _ANALYSIS = "report.html", "analysis.json"


class Point(BaseModel):
    """The headline score under one condition."""

    condition: str
    strength: float
    score: Estimate
    drop: Estimate
    """How much worse than clean, sample by sample."""

    @property
    def harm(self) -> float:
        """For ranking. A condition that leaves the model without a score is the worst."""
        return math.inf if self.drop.value is None else self.drop.value


class Analysis(BaseModel):
    """What the result of every analysis holds."""

    format: int = 1
    clean: wb.Results
    """The run on the clean samples."""
    folder: Path | None = Field(None, exclude=True)

    @property
    def metric(self) -> MetricInfo:
        return self.clean.metrics[self.clean.headline]

    def write(self, page: str) -> None:
        assert self.folder is not None
        tools.write_file(self.folder / _REPORT, page)
        tools.write_file(self.folder / _ANALYSIS, self.model_dump_json(indent=1) + "\n")

    def __repr__(self) -> str:
        scope = f"{self.clean.name}: {self.clean.samples} samples"
        return f"<{type(self).__name__} of {scope}, in {self.folder}>"

    __str__ = __repr__


@dataclass(eq=False)
class Study:
    """A model, some of its samples, and the folder that keeps their records."""

    recorder: wb.Recorder
    positions: Sequence[int] | None = None
    probe: wb.Probe | None = None
    _per_sample: dict[str, wb.Array] = field(default_factory=dict, init=False)
    _clusters: list[wb.Array] = field(default_factory=list, init=False)

    @property
    def engine(self) -> wb.Engine:
        engine = self.recorder.engine
        return engine if self.positions is None else engine.on(self.positions)

    @cached_property
    def clean(self) -> wb.Scorer:
        scorer = self._round((), wb.CLEAN)
        estimate = point(scorer, wb.Condition()).score
        if estimate.value is None:
            raise wb.InputError(
                f"The clean samples have no {scorer.headline.name} to drop from: "
                f"{estimate.reason}. See `washboard run` on this suite, or choose another metric."
            )
        return scorer

    @cached_property
    def clean_results(self) -> wb.Results:
        return self.recorder.results(self.clean)

    @property
    def clusters(self) -> wb.Array:
        """Each sample's block or group, by the coarsest resampling that any round has needed."""
        return min([self.clean.resampling.clusters, *self._clusters], key=lambda found: found.max())

    def evaluate(self, conditions: Sequence[wb.Condition], title: str) -> wb.Scorer:
        """`title` is for the progress bar."""
        assert self.clean  # which refuses a model without a clean score before any long work
        return self._round(conditions, title)

    def points(self, conditions: Sequence[wb.Condition], title: str) -> list[Point]:
        scorer = self.evaluate(conditions, title)
        return [point(scorer, condition) for condition in conditions]

    def record(self, conditions: Sequence[wb.Condition], share: range, title: str) -> None:
        """Evaluate a shard's share of the samples, and score nothing."""
        self.recorder.evaluate(
            conditions, probe=self.probe, wanted=lambda position, _: position in share, title=title
        )

    def on(self, positions: Sequence[int]) -> "Study":
        """The same model on some of the samples."""
        return replace(self, positions=positions)

    def gallery(self, conditions: Sequence[wb.Condition]) -> Gallery:
        """Pictures of conditions that have been evaluated."""
        names = [wb.CLEAN, *(condition.id for condition in conditions)]
        with self.engine.under({"shown": conditions}) as engine:
            return engine.gallery({name: self._per_sample[name] for name in names})

    def _round(self, conditions: Sequence[wb.Condition], title: str) -> wb.Scorer:
        scorer = self.recorder.evaluate(conditions, self.positions, probe=self.probe, title=title)
        self._per_sample |= scorer.per_sample
        self._clusters.append(scorer.resampling.clusters)
        return scorer


@contextmanager
def open_study(command: wb.SuiteCommand, plan: wb.Plan, *outputs: str) -> Iterator[Study]:
    """Load the model, check that the suite's conditions can serve it, and claim the folder."""
    with command.engine(without_scenarios(plan)) as engine:
        with engine.under(plan.suite.scenarios):
            pass
        with command.recorder(engine, _REPORT, _ANALYSIS, *outputs) as recorder:
            yield Study(recorder)


def without_scenarios(plan: wb.Plan) -> wb.Plan:
    """An analysis chooses its own conditions, and has no gates or slices."""
    return plan.with_suite(scenarios={}, gates=(), slices=())


def point(scorer: wb.Scorer, condition: wb.Condition) -> Point:
    metric = scorer.headline
    return Point(
        condition=condition.id,
        strength=condition.strength,
        score=scorer.resampled(metric, [condition.id]).estimate(),
        drop=scorer.loss(metric, [condition.id]).estimate(),
    )
