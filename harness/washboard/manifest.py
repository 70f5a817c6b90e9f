"""A run's manifest: all that scoring needs besides the records."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.signature import ConditionPrint
from washboard.suite.gates import Gate

FORMAT = 2
PACKED_FORMAT = 3
"""The format of a packed baseline, which wraps the manifest of its run."""


class Fingerprints(BaseModel):
    """Content hashes; None for what could not be hashed."""

    model: str | None
    data: str | None
    conditions: str | None
    task: str | None
    plugins: str | None


class Manifest(BaseModel):
    """Format 1 has no keys, prints or metadata, and its records are found by position."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format: int = FORMAT
    name: str
    description: str = ""
    suite: dict[str, Any]
    task: dict[str, Any]
    metrics: list[dict[str, Any]]
    conditions: list[ConditionInfo]
    condition_keys: list[str] = []
    """With a sample's record key, a condition's finds one record in a folder."""
    condition_prints: dict[str, ConditionPrint] = {}
    scenarios: dict[str, list[str]]
    against_clean: bool
    """Whether the records also compare each prediction with the clean one."""
    gates: list[Gate] | None = None
    """None if the run is not to be gated; empty for the defaults."""
    allow_inconclusive: bool = False
    early_stop: Literal["samples", "clips"] | None = None
    """What was drawn at random, if conditions were dropped once their gates were settled."""
    baseline_name: str | None = None
    """Set if the folder's copy of a baseline is in force."""
    published_baseline: str | None = None
    shard: tuple[int, int] | None = None
    seed: int
    samples: list[str]
    sample_keys: list[str | None] = []
    """A hash of each sample's pixels and label; None where they cannot be hashed."""
    record_keys: list[str] = []
    metadata: dict[str, list[str | float | None]] = {}
    """Each column, with a value for each sample."""
    groups: list[str | None] | None
    sequence: bool
    fingerprints: Fingerprints
    model_outline: str | None = None
    """For a model without a fingerprint: a hash that can only show it to be another one."""
    plugin_files: str = ""
    """A hash of the suite's own plugin files, which a baseline should share."""
    versions: dict[str, str]
    device: str
    findings: list[str] = []
    evaluations: dict[str, int] = {}
    """How many the last command `computed`, and how many it `reused`."""

    def changed_samples(self, other: "Manifest") -> list[str]:
        """The ids that both runs have, but not for the same pixels and label."""
        theirs = dict(zip(other.samples, other.sample_keys, strict=False))
        return [
            name
            for name, key in zip(self.samples, self.sample_keys, strict=False)
            if name in theirs and (key is None or key != theirs[name])
        ]

    def has_one_layout(self, condition: str) -> bool:
        """Whether a condition draws its layout once for a clip that is resampled frame by frame.

        Clips that are named as groups are resampled whole, and their layouts with them.
        """
        signed = self.condition_prints.get(condition)
        return bool(signed and signed.holds_still) and None in (self.groups or [None])

    def narrowed(self, positions: Sequence[int], conditions: Sequence[int]) -> Self:
        """The manifest for some of its samples and conditions, given by their indexes."""

        def pick(values: Sequence[Any], indexes: Sequence[int]) -> list[Any]:
            return [values[index] for index in indexes] if values else []

        kept = pick(self.conditions, conditions)
        ids = {condition.id for condition in kept}
        scenarios = {
            name: [member for member in members if member in ids]
            for name, members in self.scenarios.items()
        }
        changes = {
            "conditions": kept,
            "condition_keys": pick(self.condition_keys, conditions),
            "scenarios": {name: members for name, members in scenarios.items() if members},
            "samples": pick(self.samples, positions),
            "sample_keys": pick(self.sample_keys, positions),
            "record_keys": pick(self.record_keys, positions),
            "metadata": {name: pick(column, positions) for name, column in self.metadata.items()},
            "groups": self.groups and pick(self.groups, positions),
        }
        return self.model_copy(update=changes)


def how_condition_differs(theirs: Manifest, ours: Manifest, condition: str) -> str | None:
    """Why a condition that both runs have cannot be compared, in words that name it."""
    if condition == CLEAN:
        return None
    if condition in theirs.condition_prints and condition in ours.condition_prints:
        difference = ours.condition_prints[condition].difference(theirs.condition_prints[condition])
        return difference and f"the condition {condition} {difference}"
    if condition in ours.condition_prints and ours.condition_prints[condition].holds_still:
        return f"the condition {condition} now holds still through a clip, and did not then"
    # Format 1 has one hash for all of a run's conditions.
    shared = theirs.fingerprints.conditions
    if shared is None or shared != ours.fingerprints.conditions:
        return "its conditions have other options or strengths"
    return None
