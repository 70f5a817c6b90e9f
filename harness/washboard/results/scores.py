"""The scores of a condition or a scenario, and of its classes and slices."""

from pydantic import BaseModel

from washboard.api.audit import ConditionInfo


class Estimate(BaseModel):
    """A value with its 95% interval, or the reason why there is none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


class Scored(BaseModel):
    """Scores by metric name. `change` is this run's minus the baseline's, sample by sample."""

    scores: dict[str, Estimate]
    baseline: dict[str, Estimate] = {}
    change: dict[str, Estimate] = {}
    samples: int = 0
    """How many samples the scores rest on. Over several conditions, it is the fewest."""
    compared: int = 0
    """How many of them the baseline has too. `baseline` and `change` rest on these alone."""
    left_out: dict[str, int] = {}
    """For each metric that does not apply to every sample, how many it leaves out."""


class ClassResult(Scored):
    """One class's score by `Results.class_metric`. Its `samples` are those that hold the class."""

    count: int = 0
    """How often the class is labelled: in objects for detection, and otherwise in images."""
    loss: Estimate | None = None
    """How much worse the score is than on the clean images."""


class _Divided(Scored):
    """Scores that are also given for each class and each slice."""

    classes: dict[str, ClassResult] = {}
    slices: dict[str, Scored] = {}


class ConditionResult(_Divided):
    condition: ConditionInfo
    per_class: dict[str, dict[str, float]] = {}
    """The bare scores by metric, then class."""
    measures: dict[str, float] = {}
    """Means over the samples, such as `effective_epsilon`."""
    invalid: int = 0
    """How many predictions were not finite."""


class ScenarioResult(_Divided):
    """`scores` holds each metric's mean over the conditions, and the summaries."""

    conditions: list[str]


class SliceInfo(BaseModel):
    """A part of the samples that the suite asks to have scored on its own."""

    column: str
    description: str
    """Which samples it holds, such as "brightness is at most 60"."""
    samples: int


class WeakSlice(BaseModel):
    """A value or range of a column that a condition hurts clearly more than the other samples."""

    slice: str
    column: str
    condition: str
    """The condition under which this is clearest."""
    samples: int
    loss: float
    """How much worse than clean a sample's own headline score is in the slice, on average."""
    loss_elsewhere: float
    p_value: float
    """It allows for the number of slices and conditions that were looked at."""
    message: str
    """A sentence that says all this."""
