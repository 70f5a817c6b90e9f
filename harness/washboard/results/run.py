"""The results of a whole run."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from washboard.api.audit import CLEAN
from washboard.results.gates import BaselineInfo, GateResult, Pairing, Status
from washboard.results.scores import (
    ClassResult,
    ConditionResult,
    ScenarioResult,
    Scored,
    SliceInfo,
    WeakSlice,
)
from washboard.tools.messages import suggest


class MetricInfo(BaseModel):
    title: str
    unit: str
    higher_is_better: bool
    signed: bool = False
    """Whether the best score is 0, and either sign is worse."""
    description: str = ""


class Floor(BaseModel):
    """The scores of a model that does not look at the image."""

    name: str
    scores: dict[str, float]


class Evaluations(BaseModel):
    """Where the records came from. One evaluation is one sample under one condition."""

    computed: int = 0
    reused: int = 0


class Results(BaseModel):
    format: int = 1
    name: str
    description: str = ""
    task: str
    complete: bool
    samples: int
    """How many were scored under every condition."""
    planned_samples: int
    evaluations: Evaluations = Evaluations()
    metrics: dict[str, MetricInfo]
    """The first is the headline."""
    summaries: dict[str, str] = {}
    """The title of each summary that a scenario holds."""
    baseline_summaries: list[str] = []
    """Those of them that compare with the baseline."""
    summary_descriptions: dict[str, str] = {}
    conditions: dict[str, ConditionResult]
    scenarios: dict[str, ScenarioResult]
    class_metric: str | None = None
    """The first metric that scores classes. Every `classes` holds its scores."""
    classes: dict[str, ClassResult] = {}
    """Each class's mean over the perturbed conditions. Those that surely lose most come first."""
    slices: dict[str, SliceInfo] = {}
    weak_slices: list[WeakSlice] = []
    """The clearest comes first. The chance that any of them is a false alarm is at most 5%."""
    floor: Floor | None = None
    baseline: BaselineInfo | None = None
    pairing: Pairing | None = None
    early_stopped: bool = False
    verdict: Status | None = None
    """None without gates."""
    gates: list[GateResult] = []
    findings: list[str] = []
    resampling: str
    """How the intervals were made, in words."""
    seed: int
    device: str
    suite: dict[str, Any]
    fingerprints: dict[str, str | None]
    """Hashes of the content of the `model`, the `data` and whatever else decides the records."""
    versions: dict[str, str]
    folder: Path | None = Field(None, exclude=True)

    @property
    def headline(self) -> str:
        return next(iter(self.metrics))

    @property
    def exit_code(self) -> int:
        return {"failed": 1, "inconclusive": 4}.get(self.verdict or "", 0)

    def score(self, target: str = CLEAN, metric: str | None = None) -> float | None:
        """A condition's score or a scenario's mean or summary. By default, the headline metric."""
        known: dict[str, Scored] = {**self.scenarios, **self.conditions}
        if target not in known:
            raise KeyError(f"There is no condition or scenario {target}. {suggest(target, known)}")
        metric, scores = metric or self.headline, known[target].scores
        if metric not in scores:
            raise KeyError(f"{target} has no score {metric}. {suggest(metric, scores)}")
        return scores[metric].value

    def to_pandas(self, *, breakdown: bool = False) -> Any:
        """A pandas DataFrame with a row for each score, as `scores.csv` has them.

        With `breakdown`, it has a row for each slice and class, as `breakdown.csv` has them.
        """
        from washboard.reports.rows import as_frame

        return as_frame(self, breakdown=breakdown)

    def _repr_html_(self) -> str:
        from washboard.reports.notebook import as_html

        return as_html(self)

    def __repr__(self) -> str:
        counts = f"{self.samples} samples, {len(self.conditions)} conditions"
        return f"<Results of {self.name}: {counts}, verdict {self.verdict}, in {self.folder}>"

    __str__ = __repr__
