"""Scores a stored run under each resample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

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
from washboard.scoring.resampled import Resampled, mean_of
from washboard.scoring.resampling import Resampling, choose_resampling
from washboard.scoring.sheet import Sheet
from washboard.scoring.slicing import LABEL, Column, Part, parts_of
from washboard.store import MEASURE, PROBE, StoredRun
from washboard.suite.sections import plugin_from
from washboard.suite.slices import read_slices
from washboard.tools.messages import suggest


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
            self._sheets[key] = Sheet(
                self.cells, self.task, metric, condition, lambda: self.resampling
            )
        return self._sheets[key]

    @cached_property
    def per_sample(self) -> dict[str, Array]:
        """Each sample's headline score, by condition; NaN where it has none."""
        return {name: self.sheet(self.headline, name).per_sample for name in self.cells.present}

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
        _require("slice", slice_name, self.slices)
        return np.where(
            np.isin(np.arange(len(scores)), self.slices[slice_name].samples), scores, np.nan
        )

    @cached_property
    def resampling(self) -> Resampling:
        if self.leader:
            return self.leader.resampling
        manifest, series = self.run.manifest, list(self.per_sample.values())
        if self.paired:
            theirs = self.paired.per_sample
            with np.errstate(invalid="ignore"):
                changes = [ours - theirs[name] for name, ours in self.per_sample.items()]
            series += [change for change in changes if np.nan_to_num(change).any()]
        groups = manifest.groups and [manifest.groups[at] for at in self.cells.positions]
        return choose_resampling(series, len(self.cells), groups, manifest.sequence, manifest.seed)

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
        cells = self.cells.found_in(other.run)
        return Scorer(other.run, self.registry, other.task, self.metrics, None, cells, self)

    def resampled(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """The mean score over some conditions: of the whole, or of one class."""
        figures = {name: self.sheet(metric, name).resampled(class_name) for name in conditions}
        return _mean(figures, class_name)

    def compared(self, conditions: Iterable[str]) -> list[str]:
        """Those of these conditions that the baseline has records for."""
        return [
            name for name in conditions if self.paired and self.paired.cells.present[name].any()
        ]

    def change(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """This run's mean score minus the baseline's, on what the two share."""
        pairs = self._pairs(metric, conditions, class_name)
        return _mean({name: ours - theirs for name, (ours, theirs) in pairs.items()}, class_name)

    def drop(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """How much worse this run's mean score is than the baseline's, on what the two share."""
        pairs = self._pairs(metric, conditions, class_name)
        return _mean({name: _worse(metric, *pair) for name, pair in pairs.items()}, class_name)

    def loss(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None = None
    ) -> Resampled:
        """How much worse the mean score is than on the clean images."""
        clean = self.sheet(metric, CLEAN).resampled(class_name)
        scores = {name: self.sheet(metric, name).resampled(class_name) for name in conditions}
        return _mean({name: _worse(metric, scores[name], clean) for name in scores}, class_name)

    def _pairs(
        self, metric: Metric, conditions: Sequence[str], class_name: str | None
    ) -> dict[str, tuple[Resampled, Resampled]]:
        assert self.paired is not None
        return {
            name: (
                self.shared.sheet(metric, name).resampled(class_name),
                self.paired.sheet(metric, name).resampled(class_name),
            )
            for name in self.compared(conditions)
        }

    def values(self, metric: Metric, condition: str) -> Array:
        """The score, then the score under each resample. NaN where there is none."""
        return self.sheet(metric, condition).resampled().values

    def mean(self, metric: Metric, conditions: Iterable[str]) -> Array:
        return self.resampled(metric, list(conditions)).values

    def score(self, condition: str) -> float:
        return float(self.values(self.headline, condition)[0])

    @property
    def reasons(self) -> dict[tuple[str, str], str]:
        """Why a (metric, condition) that was asked for has no score."""
        return {key: sheet.reason for key, sheet in self._sheets.items() if sheet.reason}

    def p_worse(self, condition: str, than: str) -> float:
        pair = (self.resampled(self.headline, [name]) for name in (condition, than))
        return _worse(self.headline, *pair).p_positive()

    @cached_property
    def class_metric(self) -> Metric | None:
        """The first metric that scores classes."""
        return next((metric for metric in self.metrics if self.class_counts(metric)), None)

    def class_counts(self, metric: Metric, condition: str = CLEAN) -> dict[str, int]:
        """How often each class is labelled: in objects for detection, and otherwise in images."""
        return self.sheet(metric, condition).class_counts

    @cached_property
    def columns(self) -> dict[str, Column]:
        """What the samples can be sliced by."""
        metadata = getattr(self.run, "metadata", {})
        columns: dict[str, Column] = {
            name: [values[position] for position in self.cells.positions]
            for name, values in metadata.items()
        }
        clean = self.records(CLEAN)
        if clean.columns:
            classes = self.sheet(self.task.default_metrics[0](), CLEAN).class_members
            if classes:
                columns[LABEL] = classes
            elif isinstance(clean.columns.get(LABEL), np.ndarray):
                columns[LABEL] = self.cells.spread(CLEAN, clean[LABEL])
        return columns

    @cached_property
    def slices(self) -> dict[str, Part]:
        """The slices that the run's suite asks for, by name."""
        if self.leader:
            return self.leader.slices
        declared = read_slices(self.run.manifest.suite.get("slices", []))
        return parts_of(declared, self.columns) if declared else {}

    def sliced(self, name: str) -> "Scorer":
        """The scorer that a run on one slice's samples alone would have, with its baseline."""
        if name not in self._sliced:
            _require("slice", name, self.slices)
            cells = self.cells.take(self.slices[name].samples)
            self._sliced[name] = replace(self, selection=cells, leader=None)
        return self._sliced[name]


def as_drop(metric: Metric, change: Array) -> Array:
    """How much worse: for an error, a rise."""
    return -change if metric.higher_is_better else change


def _worse(metric: Metric, score: Resampled, than: Resampled) -> Resampled:
    if metric.signed:
        score, than = (-figure if figure.value < 0 else figure for figure in (score, than))
        return score - than
    return than - score if metric.higher_is_better else score - than


def _mean(figures: dict[str, Resampled], class_name: str | None) -> Resampled:
    """A class is left out under a condition that moves it out of every frame; the whole never is."""
    scored = {name: figure for name, figure in figures.items() if not figure.reason}
    if class_name is not None and scored:
        figures = scored
    if not figures:
        return Resampled.missing("the baseline does not have it")
    for name, figure in figures.items():
        if figure.reason and len(figures) > 1:
            return Resampled.missing(f"{name}: {figure.reason}")
    return mean_of(list(figures.values()))


def _require(kind: str, name: str, known: Iterable[str]) -> None:
    if name not in known:
        hint = suggest(name, known) if known else f"It has no {kind} at all."
        raise InputError(f"This run has no {kind} '{name}'. {hint}")


def registry_of(run: StoredRun, plugins: Iterable[str | Path] = ()) -> Registry:
    """The installed plugins, with the run's own files where they still exist, or else `plugins`."""
    own = [path for file in run.manifest.suite.get("plugins", []) if (path := Path(file)).exists()]
    return Registry(list(plugins) or own)


def _task(run: StoredRun, registry: Registry) -> Task:
    return plugin_from(registry, Task, run.manifest.task)
