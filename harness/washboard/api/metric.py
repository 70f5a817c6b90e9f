"""Metrics score one condition's records; summaries condense a scenario's scores."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from washboard.api.plugin import Plugin
from washboard.api.records import Records
from washboard.arrays import Array


class Metric(Plugin):
    """A score of one condition. For a mean over samples, define `per_sample` alone."""

    kind = "metric"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it fits; empty for any."""
    title: ClassVar[str] = ""
    """How to print its name, if not as it is."""
    higher_is_better: ClassVar[bool] = True
    unit: ClassVar[str] = "%"
    needs_labels: ClassVar[bool] = True
    """If not, its records hold each prediction against the one on the clean image."""

    def per_sample(self, records: Records) -> Array:
        """Each sample's own score, (N,); NaN where a sample has none."""
        raise NotImplementedError(f"{type(self).__name__} must define per_sample()")

    def score(self, records: Records, weights: Array) -> Array:
        """One score for each row of the (B, N) `weights`, which count how often a sample is drawn.

        Raise `Undefined` where there is none.
        """
        return weights @ self.per_sample(records).astype(np.float64) / weights.sum(axis=1)

    def per_class(self, records: Records) -> dict[str, float]:
        """The score of each class that has one."""
        return {}


@dataclass(frozen=True)
class Scores:
    """A scenario's headline scores. Each row is one resample of the samples."""

    conditions: Array
    """(B, K): a column for each condition."""
    clean: Array
    """(B,)"""
    factors: tuple[str, ...]
    """The factor of each column."""

    def by_factor(self) -> Array:
        """(B, F): the mean score in each factor."""
        names = np.array(self.factors)
        means = [self.conditions[:, names == name].mean(1) for name in dict.fromkeys(self.factors)]
        return np.stack(means, axis=1)


class Summary(Plugin):
    """One figure for a scenario. Every summary that applies is computed."""

    kind = "summary"
    needs_baseline: ClassVar[bool] = False
    needs_percent: ClassVar[bool] = True
    """Whether it only makes sense for a score in percent, where higher is better."""
    needs_conditions: ClassVar[bool] = False
    """Whether it needs the baseline's score in each condition, rather than each factor."""
    never_negative: ClassVar[bool] = False
    """Whether its interval ends at 0, as that of a ratio of scores does."""
    titles: ClassVar[dict[str, str]] = {}
    """How to print its name, by task; the key `*` is for any other."""

    def summarise(self, scores: Scores, baseline: Scores) -> Array:
        """(B,), or raise `Undefined`. Without a baseline, `baseline` is `scores`."""
        raise NotImplementedError(f"{type(self).__name__} must define summarise()")


class PublishedBaseline(Plugin):
    """Scores from the literature, which `--baseline NAME` compares with."""

    kind = "baseline"
    metric: ClassVar[str]
    clean: ClassVar[float]
    factors: ClassVar[dict[str, float]]
    """The mean score over all the standard levels of each perturbation."""
    level_count: ClassVar[int] = 5
    caveat: ClassVar[str] = ""
    """Shown in every report that uses it."""
