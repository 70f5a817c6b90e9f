"""A perturbation's range of strengths, on its own scale."""

import math
from dataclasses import dataclass

import numpy as np

import washboard as wb
from washboard import tools

_PRECISION = 0.001  # of the range: strengths are rounded, so that people can type them


@dataclass(frozen=True)
class Scale:
    """Positions run from 0, the weak end of the range, to 1."""

    name: str
    perturbation: wb.Perturbation

    @property
    def ends(self) -> tuple[float, float]:
        """Weak, then strong. The levels say which way that is, as with a quality that falls."""
        low, high = self.perturbation.limits()
        levels = self.perturbation.standard_levels()
        if self.perturbation.unit == "epsilon":  # it reaches 255, but models break far below that
            high = min(high, max(levels))
        if levels[-1] < levels[0] or levels[-1] < 0:
            return (0 if low < 0 < high else high), low
        return (0 if low < 0 < high else low), high

    def strength(self, position: float) -> float:
        if position in (0, 1):
            return float(self.ends[int(position)])
        exact = self._exact(position)
        step = abs(self._exact(position + _PRECISION) - exact)
        rounded = round(float(exact), -math.floor(math.log10(step)))
        return float(np.clip(rounded, min(self.ends), max(self.ends)))

    def at(self, position: float) -> wb.Condition:
        return wb.Condition(self.name, self.perturbation, self.strength(position))

    def spread(self, count: int) -> list[wb.Condition]:
        """Evenly spaced strengths. A strength of 0 is left out, since it is the clean image."""
        skipped = int(self.ends[0] == 0)
        return [self.at(position) for position in np.linspace(0, 1, count + skipped)[skipped:]]

    def _exact(self, position: float) -> float:
        weak, strong = self.ends
        if not self.perturbation.logarithmic:
            return weak + position * (strong - weak)
        if weak and strong:
            return float(weak * (strong / weak) ** position)
        # A logarithm never reaches 0, so the scale turns linear below the first level.
        knee = min(filter(None, (*self.perturbation.standard_levels(), weak, strong)), key=abs)
        start, stop = math.log1p(weak / knee), math.log1p(strong / knee)
        return knee * math.expm1(start + position * (stop - start))


def scales_of(suite: wb.Suite) -> tuple[list[Scale], list[str]]:
    """The suite's perturbations that have a range, and the names of those that have levels only."""
    scales: dict[str, Scale] = {}
    fixed: dict[str, None] = {}
    for condition in suite.conditions:
        plugin = condition.perturbation
        if plugin is None:
            continue
        scale = Scale(condition.name, plugin)
        if plugin.levels_only or len(set(scale.ends)) == 1:
            fixed[scale.name] = None
        elif scales.setdefault(scale.name, scale) != scale:
            raise wb.InputError(
                f"{suite.place}: two perturbations with different options are named "
                f"{scale.name}. Give one another name with `as`."
            )
    if not scales:
        cause = f" ({tools.abridge(fixed)}: levels only)" if fixed else ""
        raise wb.InputError(
            f"{suite.place} has no perturbation with a range of strengths{cause}. "
            "Add one to its `scenarios`."
        )
    return list(scales.values()), list(fixed)


def middle_conditions(suite: wb.Suite) -> list[wb.Condition]:
    """The middle one of each perturbation's conditions."""
    by_name: dict[str, list[wb.Condition]] = {}
    for condition in suite.conditions[1:]:
        by_name.setdefault(condition.name, []).append(condition)
    return [conditions[len(conditions) // 2] for conditions in by_name.values()]
