"""What a run's results say about its baseline and its gates."""

from typing import Literal

from pydantic import BaseModel

from washboard.results.scores import Estimate

Status = Literal["passed", "failed", "inconclusive"]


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


class BaselineInfo(BaseModel):
    name: str
    model: str | None = None
    """Its model's fingerprint."""


class Pairing(BaseModel):
    """What a run and its baseline do not share."""
