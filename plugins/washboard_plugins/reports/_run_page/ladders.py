"""Conditions arranged by perturbation, for the heat map and the curves."""

from collections import defaultdict
from dataclasses import dataclass

import washboard as wb
from washboard.reports.page import digest
from washboard.results import ConditionResult, Results


@dataclass(frozen=True)
class Ladder:
    """One perturbation's conditions, weakest first."""

    name: str
    scenario: str
    unit: str | None
    """The unit of its steps; None where they are levels."""
    steps: dict[float, ConditionResult]

    @property
    def axis(self) -> str:
        return "level" if self.unit is None else self.unit or "strength"

    @property
    def ordered(self) -> bool:
        """Whether its steps are one thing growing stronger, and so lie on a line."""
        return len({result.condition.factor for result in self.steps.values()}) == 1


def ladders(results: Results) -> list[Ladder]:
    first_scenario = {
        condition: name
        for name, scenario in reversed(results.scenarios.items())
        for condition in scenario.conditions
    }
    groups: dict[tuple[str, bool], list[ConditionResult]] = defaultdict(list)
    for name, result in results.conditions.items():
        if name != wb.CLEAN:
            groups[result.condition.name, result.condition.level is None].append(result)
    return [
        _ladder(group, first_scenario.get(group[0].condition.id, "")) for group in groups.values()
    ]


def _ladder(group: list[ConditionResult], scenario: str) -> Ladder:
    first = group[0].condition
    steps = {result.condition.strength: result for result in group}
    # What is measured is compared with its target, so there the strength is what counts.
    targeted = digest.target(group[0]) is not None and len(steps) == len(group)
    by_strength = first.level is None or targeted
    if not by_strength:
        steps = {result.condition.level or 0: result for result in group}
    unit = first.unit if by_strength else None
    return Ladder(first.name, scenario, unit, dict(sorted(steps.items())))
