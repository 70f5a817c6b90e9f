"""Scores a stored run under each resample."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

import joblib
import numpy as np

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.api.metric import Metric
from washboard.api.perturbation import Perturbation
from washboard.api.records import Records
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.scoring.cells import Cells
from washboard.scoring.columns import Columns
from washboard.scoring.means import Mean, Terms
from washboard.scoring.resampled import Resampled
from washboard.scoring.resampling import Resampling, choose_resampling
from washboard.scoring.sheet import Sheet
from washboard.scoring.slicing import Part
from washboard.store import MEASURE, PROBE, StoredRun
from washboard.suite.sections import plugin_from
from washboard.tools.messages import suggest

Answer = TypeVar("Answer")

_MOST_THREADS = 4  # each holds a condition's records in memory


@dataclass(frozen=True, eq=False)
class Scorer:
    """A run's records with their task and metrics. It is the `Evidence` that audits see.

    Each condition is scored on the samples that it has records for. It is compared with the
    baseline on those that both have, matched by their ids.
    """

    run: StoredRun
    registry: Registry
    task: Task
    metrics: Sequence[Metric]
    baseline: "Scorer | None" = None
    selection: Cells | None = None
    """The records to score, if not all."""
    leader: "Scorer | None" = None
    """The scorer whose resamples this one shares, so that the two can be subtracted."""
    _sheets: dict[tuple[str, str], Sheet] = field(default_factory=dict, init=False)
    _means: dict[Terms, Mean] = field(default_factory=dict, init=False)
    _sliced: dict[str, "Scorer"] = field(default_factory=dict, init=False)

    @classmethod
    def of(
        cls, run: StoredRun, registry: Registry | None = None, baseline: StoredRun | None = None
    ) -> Self:
        if not (run.rows[0] >= 0).any():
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

    def plugin(self, condition: str) -> type[Perturbation] | None:
        name = next(info.perturbation for info in self.conditions if info.id == condition)
        return self.registry.find(Perturbation, name)

    def metric(self, name: str | None) -> Metric:
        """A metric by its name in the suite, or else the headline."""
        known = {metric.name: metric for metric in self.metrics}
        if name and name not in known:
            raise InputError(f"This run has no metric '{name}'. {suggest(name, known)}")
        return known[name] if name else self.headline

    @cached_property
    def cells(self) -> Cells:
        return Cells.of(self.run) if self.selection is None else self.selection

    def records(self, condition: str, *, labelled: bool = True) -> Records:
        return self.cells.records(condition, self.task, labelled=labelled)

    def probed(self, condition: str) -> Records:
        """What the runner's probe added."""
        return self.cells.prefixed(condition, self.task, PROBE)

    def measures(self, condition: str) -> dict[str, float]:
        found = self.cells.prefixed(condition, self.task, MEASURE).columns
        return {name: float(np.nanmean(np.asarray(column))) for name, column in found.items()}

    def sheet(self, metric: Metric, condition: str) -> Sheet:
        key = (metric.name, condition)
        if key not in self._sheets:
            sheet = Sheet(self.cells, self.task, metric, condition, lambda: self.resampling)
            self._sheets.setdefault(key, sheet)
        return self._sheets[key]

    @cached_property
    def per_sample(self) -> dict[str, Array]:
        """Each sample's headline score, by condition; NaN where it has none."""
        return self.for_each_condition(lambda name: self.sheet(self.headline, name).per_sample)

    def for_each_condition(self, work: Callable[[str], Answer]) -> dict[str, Answer]:
        """The answer for each condition's id. A large run shares the work among the cores."""
        first, *others = self.cells.present
        answers = {first: work(first)}  # alone, because the others build on it
        if not (self.leader or self).run.is_large:
            return answers | {name: work(name) for name in others}
        with ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_THREADS)) as pool:
            return answers | dict(zip(others, pool.map(work, others), strict=True))

    def sample_scores(
        self,
        condition: str,
        metric: str | None = None,
        *,
        class_name: str | None = None,
        slice_name: str | None = None,
    ) -> Array:
        """The own score of each of `cells.ids`; NaN if it is outside the slice or lacks the class."""
        chosen = self.metric(metric)
        if class_name is None:
            scores = self.sheet(chosen, condition).per_sample
        else:
            chosen = chosen if metric else self.class_metric or chosen
            _require("class", class_name, self.class_counts(chosen))
            scores = self.sheet(chosen, condition).per_sample_of(class_name)
        if slice_name is None:
            return scores
        _require("slice", slice_name, self.possible_slices)
        inside = np.isin(np.arange(len(scores)), self.possible_slices[slice_name].samples)
        return np.where(inside, scores, np.nan)

    @cached_property
    def resampling(self) -> Resampling:
        if self.leader:
            return self.leader.resampling
        series = list(self.per_sample.values())
        if self.paired:
            theirs = self.paired.per_sample
            with np.errstate(invalid="ignore"):
                changes = [ours - theirs[name] for name, ours in self.per_sample.items()]
            series += [change for change in changes if np.nan_to_num(change).any()]
        return self._resampling_for(series)

    def _resampling_for(self, series: Sequence[Array]) -> Resampling:
        """The resampling that suits the dataset's groups and these per-sample scores."""
        manifest, count = self.run.manifest, len(self.cells)
        groups = manifest.groups and [manifest.groups[place] for place in self.cells.positions]
        return choose_resampling(
            series, count, groups, manifest.sequence, manifest.seed, self._columns.classes
        )

    @cached_property
    def paired(self) -> "Scorer | None":
        """The baseline, on the samples and conditions that it shares with this run."""
        return self.baseline and self.alongside(self.baseline)

    @cached_property
    def shared(self) -> "Scorer":
        """This run, on the samples and conditions that it shares with the baseline."""
        cells = self.cells.shared_with(self.paired.cells) if self.paired else self.cells
        if cells is self.cells:
            return self
        return replace(self, baseline=None, selection=cells, leader=self)

    def alongside(self, other: "Scorer") -> "Scorer":
        """Another run on the same samples, scored by this one's metrics and resamples."""
        if other.run is self.run:
            return self
        cells = self.cells.found_in(other.run)
        return replace(other, metrics=self.metrics, selection=cells, leader=self)

    def resampled(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """The mean score over some conditions: of the whole, or of one class."""
        return self._mean(tuple((self.sheet(metric, name),) for name in conditions)).of(class_name)

    def compared(self, conditions: Iterable[str]) -> list[str]:
        """Those of these conditions that the baseline has records for."""
        return [
            name for name in conditions if self.paired and self.paired.cells.present[name].any()
        ]

    def change(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """This run's mean score minus the baseline's, on what the two share."""
        return self._beside_baseline(metric, conditions).change(class_name)

    def drop(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """How much worse this run's mean score is than the baseline's, on what the two share."""
        return self._beside_baseline(metric, conditions).drop(class_name)

    def loss(
        self,
        metric: Metric,
        conditions: Sequence[str],
        class_name: str | None = None,
        than: str = CLEAN,
    ) -> Resampled:
        """How much worse the mean score is than under another condition."""
        pairs = tuple((self.sheet(metric, name), self.sheet(metric, than)) for name in conditions)
        return self._mean(pairs).drop(class_name)

    def _beside_baseline(self, metric: Metric, conditions: Sequence[str]) -> Mean:
        sides = (self.shared, self.paired or self)
        names = self.compared(conditions)
        return self._mean(
            tuple(tuple(side.sheet(metric, name) for side in sides) for name in names)
        )

    def _mean(self, terms: Terms) -> Mean:
        return self._means.setdefault(terms, Mean(terms))

    def values(self, metric: Metric, condition: str) -> Array:
        """The score, then the score under each resample. NaN where there is none."""
        return self.sheet(metric, condition).resampled().values

    def score(self, condition: str) -> float:
        return float(self.values(self.headline, condition)[0])

    def p_worse(self, condition: str, than: str) -> float:
        return self.loss(self.headline, [condition], than=than).p_positive()

    def p_higher(self, scores: Array, samples: Array) -> float:
        """Welch's test, on the clusters that suit what is left of the scores around the two means."""
        known, chosen = np.isfinite(scores), np.isin(np.arange(len(scores)), samples)
        inside, outside = np.flatnonzero(known & chosen), np.flatnonzero(known & ~chosen)
        influence = np.zeros(len(scores))
        influence[inside] = (scores[inside] - scores[inside].mean()) / len(inside)
        influence[outside] = (scores[outside].mean() - scores[outside]) / len(outside)
        resampling = self._resampling_for([influence * len(scores)])
        gap = scores[inside].mean() - scores[outside].mean()
        return resampling.p_gap(gap, influence, inside, outside)

    @cached_property
    def class_metric(self) -> Metric | None:
        """The first metric that scores classes."""
        return next((metric for metric in self.metrics if self.class_counts(metric)), None)

    def class_counts(self, metric: Metric, condition: str = CLEAN) -> dict[str, int]:
        """How often each class is labelled: in objects for detection, and otherwise in images."""
        return self.sheet(metric, condition).class_counts

    @cached_property
    def _columns(self) -> Columns:
        return self.leader._columns if self.leader else Columns(self.cells, self.task)

    @property
    def slices(self) -> dict[str, Part]:
        """The slices that the run's suite asks for, by name."""
        return self._columns.declared

    @property
    def possible_slices(self) -> dict[str, Part]:
        return self._columns.possible

    def sliced(self, name: str) -> "Scorer":
        """The scorer that a run on one slice's samples alone would have, with its baseline."""
        if name not in self._sliced:
            _require("slice", name, self.slices)
            cells = self.cells.take(self.slices[name].samples)
            self._sliced[name] = replace(self, selection=cells, leader=None)
        return self._sliced[name]


def _require(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        hint = suggest(name, known) if known else f"It has no {kind} at all."
        raise InputError(f"This run has no {kind} '{name}'. {hint}")


def registry_of(run: StoredRun, plugins: Iterable[str | Path] = ()) -> Registry:
    """The installed plugins, with the run's own files where they still exist, or else `plugins`."""
    files = map(Path, run.manifest.suite.get("plugins", []))
    return Registry(list(plugins) or [file for file in files if file.exists()])


def _task(run: StoredRun, registry: Registry) -> Task:
    return plugin_from(registry, Task, run.manifest.task)
