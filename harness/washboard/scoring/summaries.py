"""Applies every summary plugin to a scenario."""

from collections.abc import Sequence

import numpy as np

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.api.metric import PublishedBaseline, Scores, Summary
from washboard.errors import Undefined
from washboard.results import Estimate
from washboard.scoring.scorer import Scorer
from washboard.tools.messages import abridge, blame


def summarise(
    scorer: Scorer, members: Sequence[ConditionInfo], published: PublishedBaseline | None
) -> dict[str, Estimate]:
    metric, estimates = scorer.headline, {}
    for summary in scorer.registry.all(Summary):
        if summary.needs_percent and not (metric.unit == "%" and metric.higher_is_better):
            continue
        if summary.needs_baseline and not (scorer.paired or published):
            continue
        with blame(f"The summary {summary.name} failed"):
            try:
                ours = theirs = _scores(scorer, members)
                if summary.needs_baseline and scorer.paired:
                    ours, theirs = _scores(scorer.shared, members), _scores(scorer.paired, members)
                elif summary.needs_baseline and published:
                    theirs = _published(published, summary, members, len(ours.clean))
                with np.errstate(invalid="ignore", divide="ignore"):
                    values = summary().summarise(ours, theirs)
                # A plain mean of scores keeps the range, and so the interval, of the scores.
                in_range = np.allclose(values, ours.conditions.mean(axis=1))
                estimate = scorer.resampling.estimate(values, metric.unit if in_range else None)
            except Undefined as reason:
                estimate = Estimate(reason=str(reason))
        estimates[summary.name] = _from_zero(estimate) if summary.never_negative else estimate
    return estimates


def _from_zero(estimate: Estimate) -> Estimate:
    if estimate.high == 0:  # no spread among the samples is not certainty
        return Estimate(value=0, reason="every sample gives 0, so there is no interval")
    return estimate.model_copy(update={"low": estimate.low and max(estimate.low, 0)})


def _scores(scorer: Scorer, members: Sequence[ConditionInfo]) -> Scores:
    if not scorer.run.complete:
        raise Undefined("the run is partial")
    columns = {one.id: scorer.values(scorer.headline, one.id) for one in members}
    if missing := [name for name, column in columns.items() if not np.isfinite(column[0])]:
        raise Undefined(f"there is no score for {abridge(missing)}")
    clean = scorer.values(scorer.headline, CLEAN)
    return Scores(np.stack(list(columns.values()), 1), clean, tuple(one.factor for one in members))


def _published(
    baseline: PublishedBaseline, summary: type[Summary], members: Sequence[ConditionInfo], rows: int
) -> Scores:
    """Published figures are means over all levels, so only whole factors compare with them."""
    if summary.needs_conditions:
        raise Undefined(f"{baseline.name} has no score for single levels")
    row = [baseline.score_under(member) for member in members]
    for one in members:
        levels = {other.level for other in members if other.factor == one.factor}
        if levels != set(range(1, baseline.level_count + 1)):
            raise Undefined(f"{baseline.name}'s score for {one.name} is over all its levels")
    factors = tuple(one.factor for one in members)
    return Scores(np.tile(row, (rows, 1)), np.full(rows, baseline.clean), factors)
