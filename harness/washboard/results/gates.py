"""What a run's results say about its baseline and its gates."""

from typing import Literal

from pydantic import BaseModel

from washboard.results.scores import Estimate
from washboard.tools.messages import abridge

Status = Literal["passed", "failed", "inconclusive"]


class GateResult(BaseModel):
    """One gate's verdict on one condition or scenario, or on a class or slice of it."""

    gate: str
    id: str | None = None
    description: str | None = None
    default: bool = False
    """Whether it is one of the default gates, and not the suite's own."""
    target: str
    is_scenario: bool
    metric: str
    class_name: str | None = None
    slice: str | None = None
    status: Status
    settled: bool = True
    """False if the run stopped early, on another gate's failure, before this one had a verdict."""
    message: str
    """A sentence that names the target, the scores and the interval."""
    samples: int = 0
    """How many samples the verdict rests on."""
    score: Estimate
    baseline: Estimate | None = None
    drop: Estimate | None = None
    tolerance: float | None = None
    """The largest drop that may pass."""
    ruled_out: float | None = None
    """The evidence rules out any drop that is larger than this."""
    p_value: float | None = None
    """It allows for the number of comparisons, so a drop is real if this is at most 0.05."""
    samples_needed: int | None = None


class BaselineInfo(BaseModel):
    name: str
    model: str | None = None
    """Its model's fingerprint."""


class Pairing(BaseModel):
    """What a run and its baseline do not share, by id. None of it is compared."""

    samples: int
    """How many samples they do share."""
    added_samples: list[str] = []
    removed_samples: list[str] = []
    changed_samples: list[str] = []
    """Those whose pixels or label differ."""
    added_conditions: list[str] = []
    removed_conditions: list[str] = []

    def sentences(self) -> list[str]:
        """The differences in words. There are none if everything is shared."""
        differences = [
            ("sample", self.added_samples, "that the baseline lacks"),
            ("sample", self.removed_samples, "that this run lacks"),
            ("sample", self.changed_samples, "whose image or label changed"),
            ("condition", self.added_conditions, "that the baseline lacks"),
            ("condition", self.removed_conditions, "that this run lacks"),
        ]
        return [
            f"Not compared: {len(ids):,} {noun}{'s' * (len(ids) > 1)} {why} ({abridge(ids)})."
            for noun, ids, why in differences
            if ids
        ]
