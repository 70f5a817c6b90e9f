"""Several runs ranked, with the differences that are real."""

import math
from collections.abc import Mapping, Sequence
from itertools import combinations

from pydantic import BaseModel

import washboard as wb
from washboard.results import Estimate, Results

ERROR_RATE = 0.05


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

    @property
    def verdicts(self) -> list[str]:
        """How each later run stands against the first, in words."""
        first, *others = self.runs
        return [self._verdict(name, first) for name in others]

    def _verdict(self, name: str, first: str) -> str:
        better, worse = self._wins(name, first), self._wins(first, name)
        level = [group for group in self.rankings if group not in {*better, *worse}]
        if not better and not worse:
            return f"{name} cannot be told from {first}: every difference may be chance."
        if better and worse:
            told = f"{name} is mixed: better than {first} {_on(better)}, but worse {_on(worse)}."
        else:
            told = (
                f"{name} is {'better' if better else 'worse'} than {first} {_on(better or worse)}."
            )
        return f"{told} There is no clear difference {_on(level)}." if level else told

    def _wins(self, winner: str, loser: str) -> list[str]:
        return [
            group
            for group, ranks in self.rankings.items()
            if any(rank.run == winner and loser in rank.better_than for rank in ranks)
        ]


def compare_runs(runs: Mapping[str, wb.FinishedRun]) -> Comparison:
    """Each run has the first as its baseline."""
    # The last run is scored first, since the baseline and the rankings reuse its scores.
    results = {name: runs[name].results for name in reversed(list(runs))}
    return Comparison(runs={name: results[name] for name in runs}, rankings=_rank(runs))


def _rank(runs: Mapping[str, wb.FinishedRun]) -> dict[str, list[Rank]]:
    # The run with the fewest independent samples gives the most cautious resamples.
    scorers = [run.scorer for run in reversed(list(runs.values()))]
    lead = min(scorers, key=lambda scorer: scorer.resampling.count)
    aligned = {name: lead.alongside(run.scorer) for name, run in runs.items()}
    if lead.paired:  # whose scores the results need anyway
        aligned[next(iter(runs))] = lead.paired
    groups: dict[str, Sequence[str]] = {wb.CLEAN: [wb.CLEAN], **lead.run.manifest.scenarios}
    means = {
        (group, name): scorer.resampled(lead.headline, members)
        for group, members in groups.items()
        for name, scorer in aligned.items()
    }
    merits = {key: mean if lead.headline.higher_is_better else -mean for key, mean in means.items()}

    def best_first(group: str) -> list[str]:
        values = {name: merits[group, name].value for name in runs}
        return sorted(
            runs, key=lambda name: math.inf if math.isnan(values[name]) else -values[name]
        )

    order = {group: best_first(group) for group in groups}
    pairs = [(group, *pair) for group in groups for pair in combinations(order[group], 2)]
    # Two-sided, since the data chose which of the pair leads.
    p_values = [
        2 * (merits[group, better] - merits[group, worse]).p_positive()
        for group, better, worse in pairs
    ]
    real = {pair for pair, p in zip(pairs, wb.holm(p_values), strict=True) if p <= ERROR_RATE}
    return {
        group: [
            Rank(
                run=name,
                score=means[group, name].estimate(),
                better_than=[other for other in order[group] if (group, name, other) in real],
            )
            for name in order[group]
        ]
        for group in groups
    }


def _on(groups: Sequence[str]) -> str:
    """The groups as a phrase, such as `on clean images and in the scenario weather`."""
    scenarios = [group for group in groups if group != wb.CLEAN]
    phrases = ["on clean images"] if wb.CLEAN in groups else []
    if scenarios:
        noun = "scenario" if len(scenarios) == 1 else "scenarios"
        phrases.append(f"in the {noun} {', '.join(scenarios)}")
    return " and ".join(phrases)
