"""The heat map: a row for each perturbation, and a column for each level."""

import math
from collections import defaultdict
from dataclasses import dataclass

from washboard import CLEAN
from washboard.reports.page import cell, digest, number
from washboard.results import ConditionResult, Results
from washboard_plugins.reports._run_page.ladders import Ladder, ladders
from washboard_plugins.reports._run_page.settings import tooltip

SHADES = 5
LEAST_SPAN = 10
"""In points. Without it, a model that loses one point would be painted like one that loses all."""


@dataclass(frozen=True)
class Square:
    condition: str
    text: str
    label: str
    shade: int
    """From -SHADES, the worst, to SHADES."""
    gate: str
    """The status of its worst gate that did not pass."""


@dataclass(frozen=True)
class Block:
    """Perturbations of one scenario that share their columns."""

    title: str
    axis: str
    columns: list[str]
    rows: list[tuple[str, list[Square | None]]]


@dataclass(frozen=True)
class HeatMap:
    clean: Square
    blocks: list[Block]
    shades: list[int]
    """Those of its legend."""
    ends: tuple[str, str]
    caption: str


def heat_map(results: Results, name: str, *, change: bool = False) -> HeatMap:
    """A metric's scores, coloured by their loss against clean; or else their changes."""
    metric = results.metrics[name]
    merits = {
        key: _merit(results, result, name, change) for key, result in results.conditions.items()
    }
    span = max(LEAST_SPAN if metric.unit == "%" else 0, *map(abs, merits.values()))
    gates = {
        gate.target: gate.status
        for gate in reversed(digest.open_gates(results))
        if gate.metric == name and not gate.is_scenario
    }

    def square(result: ConditionResult) -> Square:
        key = result.condition.id
        estimate = (result.change if change else result.scores).get(name)
        shown, status = cell(estimate, metric.unit, signed=change), gates.get(key, "")
        label = tooltip(result, shown) + (f", gate {status}" if status else "")
        steps = SHADES * abs(merits[key]) / span if span else 0
        shade = int(math.copysign(math.ceil(steps) if change else round(steps), merits[key]))
        return Square(key, shown.text, label, shade, status)

    groups: dict[tuple[str, str], list[Ladder]] = defaultdict(list)
    for ladder in ladders(results):
        groups[ladder.scenario, ladder.axis].append(ladder)
    blocks = []
    for (scenario, axis), members in groups.items():
        steps = sorted({step for ladder in members for step in ladder.steps})
        rows = [
            (row.name, [square(row.steps[step]) if step in row.steps else None for step in steps])
            for row in members
        ]
        blocks.append(Block(scenario, axis, [f"{step:g}" for step in steps], rows))

    size = number(span, metric.unit)
    gains = change or max(merits.values()) * SHADES > span / 2
    ends = (f"{size} better" if gains else "as clean", f"{size} worse")
    shades = list(range(SHADES if gains else 0, -SHADES - 1, -1))
    caption = _caption(digest.heading(metric), change)
    return HeatMap(square(results.conditions[CLEAN]), blocks, shades, ends, caption)


def _caption(heading: str, change: bool) -> str:
    if not change:
        return f"{heading}, coloured by its distance from the clean score."
    return (
        f"Change in {heading} against the baseline, coloured where its own interval leaves out "
        "zero. Only gates allow for the number of comparisons."
    )


def _merit(results: Results, result: ConditionResult, name: str, change: bool) -> float:
    """What colours a square: above zero is better."""
    metric = results.metrics[name]
    if change:
        moved = result.change.get(name, digest.NONE)
        return digest.merit(moved.value or 0, metric) if digest.change_tone(moved, metric) else 0
    score, clean = result.scores[name].value, results.score(CLEAN, name)
    if score is None or clean is None:
        return 0
    return digest.merit(score, metric) - digest.merit(clean, metric)
