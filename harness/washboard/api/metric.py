"""Metrics score one condition's records; summaries condense a scenario's scores."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from pydantic import Field

from washboard.api.plugin import Plugin, summary_of
from washboard.api.records import Records
from washboard.arrays import Array
from washboard.errors import InputError, Undefined

if TYPE_CHECKING:
    from washboard.api.audit import ConditionInfo


class Metric(Plugin):
    """A score of one condition. Define `per_sample` for a mean over samples, or else `score`."""

    kind = "metric"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it fits; empty for any."""
    title: ClassVar[str] = ""
    """How to print its name, if not as it is."""
    higher_is_better: ClassVar[bool] = True
    """Set it to False for an error, or the gates would take a rise for a gain."""
    signed: ClassVar[bool] = False
    """Whether the best score is 0, and either sign is worse. Such a metric is no headline."""
    unit: ClassVar[str] = "%"
    needs_labels: ClassVar[bool] = True
    """If not, its records hold each prediction against the one on the clean image."""

    renamed: str | None = Field(
        None, alias="as", min_length=1, description="The name to use in results and gates."
    )

    def model_post_init(self, context: Any, /) -> None:
        if self.renamed:  # the class keeps its own name, which is its `type`
            vars(self).update(name=self.renamed, title=self.renamed)

    def as_written(self) -> dict[str, Any]:
        options = self.model_dump(mode="json", exclude_unset=True, by_alias=True)
        return {"type": type(self).name, **options}

    def check(self, task: Any) -> None:
        """Raise `InputError`, before the run, if an option does not fit the completed task."""

    def check_labels(self, task: Any, labels: Sequence[Any]) -> None:
        """Raise `InputError`, before the run, if the parsed labels would make the score void."""

    def title_for(self, records: Records) -> str:
        """How to print its name, given the clean records."""
        return self.title or self.name

    def describe(self, task: Any) -> str:
        """What the score means, for a reader of the report. By default, the docstring says it."""
        return summary_of(type(self))

    def per_sample(self, records: Records) -> Array:
        """Each sample's own score, (N,); NaN where the metric does not apply to it.

        By default it is the `score` of each sample alone, which is slow on many samples.
        """
        if type(self).score is Metric.score:
            raise NotImplementedError(f"{type(self).__name__} must define per_sample() or score()")
        scores = np.full(len(records), np.nan)
        for sample in range(len(records)):
            with suppress(Undefined):
                scores[sample] = self.score(records.take(np.array([sample])), np.ones((1, 1)))[0]
        return scores

    def score(self, records: Records, weights: Array) -> Array:
        """One score for each row of the (B, N) `weights`, which count how often a sample is drawn.

        Raise `Undefined` where there is none.
        """
        scores = self.own_scores(records)
        applies = ~np.isnan(scores)
        if not applies.any():
            raise Undefined("it applies to none of the samples")
        return weights @ np.where(applies, scores, 0) / (weights @ applies)

    def applies(self, records: Records) -> Array:
        """Whether each sample counts in the score, (N,). The others are reported as left out."""
        if type(self).score is Metric.score:
            return ~np.isnan(self.own_scores(records))
        return np.ones(len(records), bool)

    def own_scores(self, records: Records) -> Array:
        """`per_sample`, in which a prediction that is not finite is wrong and never left out."""
        scores = np.asarray(self.per_sample(records))
        if scores.dtype == bool and self.unit == "%":
            raise InputError(
                f"The metric {self.name} is in percent, but gives True and False. Multiply them by "
                "100, or give it another `unit`."
            )
        scores = scores.astype(np.float64)
        if "invalid" not in records.columns:
            return scores
        invalid = records["invalid"].astype(bool)
        if self.unit == "%":  # a comparison with NaN is false, which may well count as right
            return np.where(invalid, 0 if self.higher_is_better else 100, scores)
        worst = -np.inf if self.higher_is_better else np.inf
        return np.where(invalid & np.isnan(scores), worst, scores)

    def rare_share(self, records: Records, weights: Array) -> float:
        """The share of the score that may vanish on more samples. It lowers the interval's low end.

        A mean over classes has one, since a class that few samples show tends to score high.
        """
        return 0

    def class_scores(self, records: Records, weights: Array) -> dict[str, Array]:
        """Each class's (B,) scores, as `score` gives the whole's; NaN where it is not drawn."""
        return {}

    def class_members(self, records: Records) -> dict[str, Array]:
        """The samples in which each class is labelled: an index for each of its objects."""
        return {}

    def per_class(self, records: Records) -> dict[str, float]:
        """The score of each class that has one. Define this alone for scores without intervals."""
        scores = self.class_scores(records, np.ones((1, len(records))))
        return {name: float(values[0]) for name, values in scores.items()}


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

    def largest_of(self, scores: Scores, baseline: Scores) -> Array | None:
        """(B, K) figures, if the summary is their largest, so that its interval allows for that."""
        return None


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

    def score_under(self, condition: "ConditionInfo") -> float:
        """The mean over the levels of this condition's perturbation, or raise `Undefined`."""
        if condition.perturbation not in self.factors or condition.options:
            raise Undefined(f"{self.name} has no score for {condition.name}")
        return self.factors[condition.perturbation]
