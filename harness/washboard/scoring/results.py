"""What `results.json` holds. Every report is drawn from this alone."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.tools.messages import suggest

Status = Literal["passed", "failed", "inconclusive"]


class Estimate(BaseModel):
    """A value with its 95% interval, or the reason why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


class MetricInfo(BaseModel):
    title: str
    unit: str
    higher_is_better: bool


class Scored(BaseModel):
    """Scores by metric name. `change` is this run's minus the baseline's, sample by sample."""

    scores: dict[str, Estimate]
    baseline: dict[str, Estimate] = {}
    change: dict[str, Estimate] = {}


class ConditionResult(Scored):
    condition: ConditionInfo
    per_class: dict[str, dict[str, float]] = {}
    """By metric, then class."""
    measures: dict[str, float] = {}
    """Means over the samples, such as `effective_epsilon`."""
    invalid: int = 0
    """How many predictions were not finite."""


class ScenarioResult(Scored):
    """`scores` holds each metric's mean over the conditions, and the summaries."""

    conditions: list[str]


class GateResult(BaseModel):
    """One gate's verdict on one condition or scenario."""

    gate: str
    target: str
    is_scenario: bool
    metric: str
    status: Status
    message: str
    """A sentence that names the target, the scores and the interval."""
    score: Estimate
    baseline: Estimate | None = None
    drop: Estimate | None = None
    p_value: float | None = None
    """After Holm's correction."""
    samples_needed: int | None = None


class Floor(BaseModel):
    """The scores of a model that does not look at the image."""

    name: str
    scores: dict[str, float]


class BaselineInfo(BaseModel):
    name: str
    model: str | None = None
    """Its model's fingerprint."""


class Results(BaseModel):
    format: int = 1
    name: str
    description: str = ""
    task: str
    complete: bool
    samples: int
    """How many were scored under every condition."""
    planned_samples: int
    metrics: dict[str, MetricInfo]
    """The first is the headline."""
    summaries: dict[str, str] = {}
    """The title of each summary that a scenario holds."""
    baseline_summaries: list[str] = []
    """Those of them that compare with the baseline."""
    conditions: dict[str, ConditionResult]
    scenarios: dict[str, ScenarioResult]
    floor: Floor | None = None
    baseline: BaselineInfo | None = None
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
        if (metric := metric or self.headline) not in (scores := known[target].scores):
            raise KeyError(f"{target} has no score {metric}. {suggest(metric, scores)}")
        return scores[metric].value

    def __repr__(self) -> str:
        counts = f"{self.samples} samples, {len(self.conditions)} conditions"
        return f"<Results of {self.name}: {counts}, verdict {self.verdict}, in {self.folder}>"

    __str__ = __repr__
