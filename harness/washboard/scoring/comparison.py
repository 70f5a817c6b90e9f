"""Several runs side by side, ranked, with the differences that are real."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from pydantic import BaseModel

from washboard.api.audit import CLEAN
from washboard.scoring.resampling import holm
from washboard.scoring.results import Estimate, Results
from washboard.scoring.score import score
from washboard.scoring.scorer import Scorer, as_drop
from washboard.scoring.verdicts import ERROR_RATE


class Rank(BaseModel):
    run: str
    score: Estimate
    """The headline metric's mean over the ranking's conditions."""
    better_than: list[str]
    """The runs that it beats by more than chance."""


class Comparison(BaseModel):
    runs: dict[str, Results]
    """By name. Each is scored against the first, which is the baseline."""
    rankings: dict[str, list[Rank]]
    """For `clean` and each scenario, best first. False alarms are held to 5% over them all."""


def compare_runs(scorers: dict[str, Scorer]) -> Comparison:
    """Each scorer has the first run as its baseline."""
    runs = {name: score(scorer) for name, scorer in scorers.items()}
    lead = min(scorers.values(), key=lambda scorer: scorer.resampling.count)  # the most cautious
    aligned = {name: lead.alongside(scorer) for name, scorer in scorers.items()}
    groups: dict[str, Sequence[str]] = {CLEAN: [CLEAN], **lead.run.manifest.scenarios}
    metric, resampling = lead.headline, lead.resampling
    means = {
        (group, name): scorer.mean(metric, members)
        for group, members in groups.items()
        for name, scorer in aligned.items()
    }
    order = {
        group: sorted(
            runs, key=lambda n: np.nan_to_num(as_drop(metric, means[group, n])[0], nan=np.inf)
        )
        for group in groups
    }
    pairs = [(group, *pair) for group in groups for pair in combinations(order[group], 2)]
    # Two-sided, since the data chose which of the pair leads.
    p_values = [
        2 * resampling.p_positive(as_drop(metric, means[group, worse] - means[group, better]))
        for group, better, worse in pairs
    ]
    real = {pair for pair, p in zip(pairs, holm(p_values), strict=True) if p <= ERROR_RATE}
    rankings = {
        group: [
            Rank(
                run=name,
                score=resampling.estimate(means[group, name], metric.unit),
                better_than=[other for other in order[group] if (group, name, other) in real],
            )
            for name in order[group]
        ]
        for group in groups
    }
    return Comparison(runs=runs, rankings=rankings)
