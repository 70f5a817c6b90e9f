"""Scores a stored run under each resample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from washboard.api.audit import ConditionInfo
from washboard.api.metric import Metric
from washboard.api.records import Ragged, Records
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.errors import InputError, Undefined
from washboard.registry import Registry
from washboard.scoring.resampling import DRAWS, Resampling, choose_resampling
from washboard.store import AGAINST_CLEAN, MEASURE, PROBE, StoredRun
from washboard.suite.sections import plugin_from
from washboard.tools.messages import blame


@dataclass(frozen=True, eq=False)
class Scorer:
    """A run's records with their task and metrics. It is the `Evidence` that audits see."""

    run: StoredRun
    registry: Registry
    task: Task
    metrics: Sequence[Metric]
    baseline: "Scorer | None" = None
    """Paired with this run: it is scored by these metrics, under the same resamples."""
    paired_with: Resampling | None = None
    reasons: dict[tuple[str, str], str] = field(default_factory=dict, init=False)
    """Why a (metric, condition) has no score."""
    _values: dict[tuple[str, str], Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, run: StoredRun, registry: Registry | None = None, baseline: StoredRun | None = None
    ) -> Self:
        if not len(run.finished):
            raise InputError(f"{run.path} has no finished sample yet. Run the suite into it again.")
        registry = registry or registry_of(run)
        metrics = [plugin_from(registry, Metric, entry) for entry in run.manifest.metrics]
        other = cls(baseline, registry, _task(baseline, registry), metrics) if baseline else None
        return cls(run, registry, _task(run, registry), metrics, other)

    @property
    def conditions(self) -> Sequence[ConditionInfo]:
        return self.run.manifest.conditions

    @property
    def headline(self) -> Metric:
        return self.metrics[0]

    @cached_property
    def per_sample(self) -> dict[str, Array]:
        """Each sample's headline score, by condition."""
        with blame(f"The metric {self.headline.name} failed"):
            return {one.id: self._per_sample(one.id) for one in self.conditions}

    @cached_property
    def resampling(self) -> Resampling:
        if self.paired_with:
            return self.paired_with
        manifest, finished = self.run.manifest, self.run.finished
        series = list(self.per_sample.values())
        if self.baseline:
            theirs = self.baseline.per_sample
            with np.errstate(invalid="ignore"):
                changes = [ours - theirs[name] for name, ours in self.per_sample.items()]
            series += [change for change in changes if change.any()]
        groups = manifest.groups and [manifest.groups[position] for position in finished]
        return choose_resampling(series, len(finished), groups, manifest.sequence, manifest.seed)

    @cached_property
    def paired(self) -> "Scorer | None":
        return self.baseline and self.alongside(self.baseline)

    def alongside(self, other: "Scorer") -> "Scorer":
        """Another run on the same samples, scored by this one's metrics and resamples."""
        return Scorer(other.run, self.registry, other.task, self.metrics, None, self.resampling)

    def records(self, condition: str, *, labelled: bool = True) -> Records:
        columns = self._columns(condition)
        if labelled:
            others = (AGAINST_CLEAN, MEASURE, PROBE)
            own = {n: c for n, c in columns.items() if not n.startswith(others)}
            return Records(self.task, own)
        return Records(self.task, _prefixed(columns, AGAINST_CLEAN))

    def values(self, metric: Metric, condition: str) -> Array:
        """The score, then the score under each resample. NaN where there is none."""
        if (key := (metric.name, condition)) not in self._values:
            records = self.records(condition, labelled=metric.needs_labels)
            with blame(f"The metric {metric.name} failed on {condition}"):
                try:
                    with np.errstate(invalid="ignore", divide="ignore"):
                        scores = metric.score(records, self.resampling.weights)
                    self._values[key] = np.asarray(scores, np.float64).reshape(1 + DRAWS)
                except Undefined as reason:
                    self._values[key], self.reasons[key] = np.full(1 + DRAWS, np.nan), str(reason)
        return self._values[key]

    def mean(self, metric: Metric, conditions: Iterable[str]) -> Array:
        return np.mean([self.values(metric, condition) for condition in conditions], axis=0)

    def score(self, condition: str) -> float:
        return float(self.values(self.headline, condition)[0])

    def measures(self, condition: str) -> dict[str, float]:
        found = _prefixed(self._columns(condition), MEASURE)
        return {name: float(np.nanmean(np.asarray(column))) for name, column in found.items()}

    def probed(self, condition: str) -> Records:
        """What the runner's probe added."""
        return Records(self.task, _prefixed(self._columns(condition), PROBE))

    def p_worse(self, condition: str, than: str) -> float:
        change = self.values(self.headline, condition) - self.values(self.headline, than)
        return self.resampling.p_positive(as_drop(self.headline, change))

    def _per_sample(self, condition: str) -> Array:
        records = self.records(condition, labelled=self.headline.needs_labels)
        try:
            return np.asarray(self.headline.per_sample(records), np.float64)
        except Undefined:
            return np.full(len(records), np.nan)

    def _columns(self, condition: str) -> dict[str, Array | Ragged]:
        return self.run.columns(self._index[condition])

    @cached_property
    def _index(self) -> dict[str, int]:
        return {condition.id: index for index, condition in enumerate(self.conditions)}


def as_drop(metric: Metric, change: Array) -> Array:
    """How much worse: for an error, a rise."""
    return -change if metric.higher_is_better else change


def registry_of(run: StoredRun, plugins: Iterable[str | Path] = ()) -> Registry:
    """The installed plugins, with the run's own files where they still exist, or else `plugins`."""
    own = [path for file in run.manifest.suite.get("plugins", []) if (path := Path(file)).exists()]
    return Registry(list(plugins) or own)


def _task(run: StoredRun, registry: Registry) -> Task:
    return plugin_from(registry, Task, run.manifest.task)


def _prefixed(columns: dict[str, Array | Ragged], prefix: str) -> dict[str, Array | Ragged]:
    return {n.removeprefix(prefix): column for n, column in columns.items() if n.startswith(prefix)}
