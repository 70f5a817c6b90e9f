"""Applies every summary plugin to a scenario."""

from collections.abc import Sequence

import numpy as np

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.api.metric import PublishedBaseline, Scores, Summary
from washboard.errors import Undefined
from washboard.results import Estimate
from washboard.scoring.resampled import Resampled
from washboard.scoring.resampling import TAIL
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
                with np.errstate(invalid="ignore", divide="ignore"):
                    estimate = _estimate(scorer, summary(), members, published)
            except Undefined as reason:
                estimate = Estimate(reason=str(reason))
        if summary.never_negative and estimate.low is not None:
            estimate.low = max(estimate.low, 0)
        estimates[summary.name] = estimate
    return estimates


def _estimate(
    scorer: Scorer,
    summary: Summary,
    members: Sequence[ConditionInfo],
    published: PublishedBaseline | None,
) -> Estimate:
    metric, names = scorer.headline, [member.id for member in members]
    ours = theirs = _scores(scorer, members)
    # A summary is judged as the plain figure is that it is made from.
    plain = scorer.resampled(metric, names)
    if summary.needs_baseline and scorer.paired:
        ours, theirs = _scores(scorer.shared, members), _scores(scorer.paired, members)
        plain = scorer.change(metric, names)
    elif summary.needs_baseline and published:
        theirs = _published(published, type(summary), members, len(ours.clean))
    values = summary.summarise(ours, theirs)
    if np.allclose(values, plain.values, equal_nan=True):
        return plain.estimate()
    candidates = summary.largest_of(ours, theirs)
    if candidates is None:
        return Resampled(values, plain.resampling).estimate()
    return _largest([Resampled(column, plain.resampling) for column in candidates.T])


def _largest(figures: Sequence[Resampled]) -> Estimate:
    """The largest of many noisy figures leans high, so the low end must hold for all at once."""
    value = max(figure.value for figure in figures)
    if all(figure.estimate().low is None for figure in figures):
        return Estimate(value=value, reason=figures[0].estimate().reason)
    lows = [figure.estimate(TAIL / len(figures)).low for figure in figures]
    highs = [figure.estimate().high for figure in figures]
    low, high = (max(end for end in ends if end is not None) for ends in (lows, highs))
    return Estimate(value=value, low=low, high=max(high, value))


def _scores(scorer: Scorer, members: Sequence[ConditionInfo]) -> Scores:
    if not scorer.run.complete:
        raise Undefined("the run is partial")
    columns = {member.id: scorer.values(scorer.headline, member.id) for member in members}
    if missing := [name for name, column in columns.items() if not np.isfinite(column[0])]:
        raise Undefined(f"there is no score for {abridge(missing)}")
    clean = scorer.values(scorer.headline, CLEAN)
    return Scores(
        np.stack(list(columns.values()), 1), clean, tuple(member.factor for member in members)
    )


def _published(
    baseline: PublishedBaseline, summary: type[Summary], members: Sequence[ConditionInfo], rows: int
) -> Scores:
    """Published figures are means over all levels, so only whole factors compare with them."""
    if summary.needs_conditions:
        raise Undefined(f"{baseline.name} has no score for single levels")
    row = [baseline.score_under(member) for member in members]
    for member in members:
        levels = {other.level for other in members if other.factor == member.factor}
        if levels != set(range(1, baseline.level_count + 1)):
            raise Undefined(f"{baseline.name}'s score for {member.name} is over all its levels")
    factors = tuple(member.factor for member in members)
    return Scores(np.tile(row, (rows, 1)), np.full(rows, baseline.clean), factors)
