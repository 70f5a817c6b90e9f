"""Audits read a finished run and warn about scores that should not be trusted."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from washboard.api.metric import Metric
from washboard.api.options import Options
from washboard.api.plugin import Plugin
from washboard.arrays import Array

if TYPE_CHECKING:
    from washboard.api.perturbation import Perturbation
    from washboard.results import WeakSlice
    from washboard.scoring.slicing import Part

CLEAN = "clean"


class ConditionInfo(Options):
    """A condition as a run stores it."""

    id: str
    name: str
    """The id without its level or strength."""
    perturbation: str | None = None
    """The plugin's name; None for `clean`."""
    options: dict[str, Any] = {}
    strength: float = 0.0
    unit: str = ""
    level: int | None = None
    factor: str = CLEAN
    description: str = ""
    """What it does to an image, in a sentence."""


class Evidence(Protocol):
    """A run's headline scores, and paired tests between its conditions."""

    @property
    def conditions(self) -> Sequence[ConditionInfo]: ...

    @property
    def headline(self) -> Metric: ...

    @property
    def per_sample(self) -> Mapping[str, Array]:
        """Each sample's own headline score, by condition; NaN where it has none."""

    @property
    def possible_slices(self) -> "Mapping[str, Part]":
        """The suite's slices, and one for each value or range of every column, by name."""

    def plugin(self, condition: str) -> "type[Perturbation] | None":
        """The class of a condition's perturbation; None for `clean`, or if it is not installed."""

    def score(self, condition: str) -> float:
        """NaN where there is none."""

    def measures(self, condition: str) -> dict[str, float]:
        """The mean of each of `Scene.measures`."""

    def p_worse(self, condition: str, than: str) -> float:
        """The one-sided p-value, uncorrected, for the model doing worse under `condition`."""

    def p_higher(self, scores: Array, samples: Array) -> float:
        """The same for per-sample `scores` being higher in some `samples` than in the others."""


class Audit(Plugin):
    """A check on every finished run."""

    kind = "audit"

    def findings(self, evidence: Evidence) -> "Iterable[str | WeakSlice]":
        """A sentence or two for each thing that looks wrong, or a weak slice."""
        raise NotImplementedError(f"{type(self).__name__} must define findings()")
