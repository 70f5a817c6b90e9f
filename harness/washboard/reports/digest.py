"""What the console, the summary and the page all say about a run."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from washboard.api.audit import CLEAN
from washboard.reports.parts import Cell, Table, Tone, Value, cell
from washboard.reports.text import counted, in_words, interval, number, prose, with_unit
from washboard.scoring.results import (
    ConditionResult,
    Estimate,
    GateResult,
    MetricInfo,
    Results,
    Scored,
    Status,
)
from washboard.tools.messages import abridge

TONES: dict[Status, Tone] = {"failed": "bad", "inconclusive": "unsure", "passed": "good"}
NONE = Estimate()
_ROUNDING = 1e-9


def scope(results: Results) -> str:
    counts = counted(results.samples, "sample"), counted(len(results.conditions), "condition")
    against = [f"against {results.baseline.name}"] if results.baseline else []
    return ", ".join([results.task, *counts, *against])


def partial(results: Results) -> str:
    """A warning for a run that has not finished; otherwise nothing."""
    if results.complete:
        return ""
    return (
        f"Partial run: {results.samples:,} of {counted(results.planned_samples, 'sample')} are "
        "scored, so these are not its final scores."
    )


def warnings(results: Results) -> list[str]:
    """The run's findings, and the conditions that no list of the weakest can hold."""
    found = [prose(finding) for finding in results.findings]
    if missing := [name for name in results.conditions if results.score(name) is None]:
        reason = results.conditions[missing[0]].scores[results.headline].reason
        verb = "has" if len(missing) == 1 else "have"
        found.append(
            f"{counted(len(missing), 'condition')} {verb} no score ({reason}): {abridge(missing, 4)}."
        )
    return found


def tally(results: Results) -> str:
    """`2 failed, 1 inconclusive, 118 passed`"""
    counts = Counter(gate.status for gate in results.gates)
    return ", ".join(f"{counts[status]:,} {status}" for status in TONES if counts[status])


def ordered_gates(results: Results) -> list[GateResult]:
    """Failures, then inconclusive results, then passes; in each, the largest drop first."""

    def order(gate: GateResult) -> tuple[int, float]:
        return list(TONES).index(gate.status), -((gate.drop or NONE).value or 0)

    return sorted(results.gates, key=order)


def open_gates(results: Results) -> list[GateResult]:
    return [gate for gate in ordered_gates(results) if gate.status != "passed"]


def merit(value: float, metric: MetricInfo) -> float:
    """A score or a change, turned so that more is better."""
    return value if metric.higher_is_better else -value


def heading(metric: MetricInfo) -> str:
    return f"{metric.title} ({metric.unit})" if metric.unit else metric.title


def weakest(results: Results) -> list[ConditionResult]:
    """The perturbed conditions that have a headline score, worst first."""
    metric = results.metrics[results.headline]
    scored = [
        (merit(value, metric), result)
        for name, result in results.conditions.items()
        if name != CLEAN and (value := results.score(name)) is not None
    ]
    return [result for _, result in sorted(scored, key=lambda pair: pair[0])]


def changed(results: Results) -> list[ConditionResult]:
    """The conditions whose headline score differs from the baseline's, worst change first."""
    metric = results.metrics[results.headline]
    moved = [
        (merit(change, metric), result)
        for result in results.conditions.values()
        if abs(change := result.change.get(results.headline, NONE).value or 0) > _ROUNDING
    ]
    return [result for _, result in sorted(moved, key=lambda pair: pair[0])]


def change_tone(change: Estimate, metric: MetricInfo) -> Tone:
    """Good or bad only where the interval leaves out zero."""
    if change.low is None or change.high is None:
        return ""
    if change.low <= _ROUNDING and change.high >= -_ROUNDING:
        return ""
    return "good" if merit(change.low, metric) > 0 else "bad"


def score_cells(results: Results, scored: Scored, name: str) -> list[Cell]:
    """A metric's score and, in a run with a baseline, the baseline's and the change."""
    metric = results.metrics[name]
    cells = [cell(scored.scores.get(name), metric.unit)]
    if compared(results):
        change = scored.change.get(name, NONE)
        cells.append(cell(scored.baseline.get(name, NONE).value, metric.unit))
        cells.append(cell(change, metric.unit, signed=True, tone=change_tone(change, metric)))
    return cells


def score_columns(results: Results, first: str) -> list[str]:
    return [first, "Baseline", "Change"] if compared(results) else [first]


def compared(results: Results) -> bool:
    """Whether conditions have a baseline's scores; a published baseline gives none."""
    return any(result.change for result in results.conditions.values())


def target(result: ConditionResult) -> float | None:
    """The strength that was asked for, where its effect was measured. A chain has none."""
    return result.condition.strength if result.measures and result.condition.unit else None


def measured(result: ConditionResult) -> list[str]:
    """`target epsilon 8`, `effective epsilon 6.30`"""
    asked = [] if (size := target(result)) is None else [f"target {result.condition.unit} {size:g}"]
    return asked + [f"{in_words(name)} {number(size)}" for name, size in result.measures.items()]


def tooltip(result: ConditionResult, shown: Cell) -> str:
    score = f"{result.condition.id}: {shown.text}" + (f" ({shown.note})" if shown.note else "")
    return ", ".join([score, *measured(result)])


def link(condition: str) -> Cell:
    return Cell(condition, opens=condition)


def condition_table(results: Results, title: str, shown: Sequence[ConditionResult]) -> Table:
    measures = list(dict.fromkeys(name for result in shown for name in result.measures))
    targeted = any(map(target, shown))
    scores = score_columns(results, heading(results.metrics[results.headline]))
    rows: list[list[Value]] = [
        [
            link(result.condition.id),
            *score_cells(results, result, results.headline),
            *([target(result) or ""] if targeted else []),
            *(result.measures.get(name, "") for name in measures),
        ]
        for result in shown
    ]
    extra = ["Target"] * targeted + [in_words(name).capitalize() for name in measures]
    return Table([title, *scores, *extra], rows)


def scenario_table(results: Results) -> Table:
    """Each scenario's mean headline score and its summaries."""
    metric, scenarios = results.metrics[results.headline], results.scenarios
    columns = {
        key: [scenario.scores.get(key) for scenario in scenarios.values()]
        for key in (results.headline, *results.summaries)
    }
    # A partial run has no summaries yet, and its warning says why.
    titles = {
        key: title
        for key, title in results.summaries.items()
        if results.complete and any(columns[key])
    }
    # A summary that is the mean under another name stands in for it.
    if not any(same(columns[key], columns[results.headline]) for key in titles):
        titles = {results.headline: f"Mean {metric.title}"} | titles
    rows: list[list[Value]] = [
        [
            name,
            len(scenario.conditions),
            *(cell(scenario.scores.get(key), metric.unit) for key in titles),
        ]
        for name, scenario in scenarios.items()
    ]
    return Table(["Scenario", "Conditions", *titles.values()], rows)


def same(first: Sequence[Estimate | None], second: Sequence[Estimate | None]) -> bool:
    """Whether two columns hold the same values, and at least one."""
    ours, theirs = (
        np.array([(one or NONE).value for one in column], float) for column in (first, second)
    )
    return bool(np.isfinite(ours).any()) and np.allclose(ours, theirs, equal_nan=True)


def clean_score(results: Results) -> str:
    metric = results.metrics[results.headline]
    score = results.conditions[CLEAN].scores[results.headline]
    note = interval(score, metric.unit) or score.reason
    direction = "" if metric.higher_is_better else "; lower is better"
    value = with_unit(score.value, metric.unit) + (f" ({note})" if note else "")
    return f"Clean {metric.title} is {value}{direction}."


def floor(results: Results) -> str:
    """What a model that ignores the image scores; nothing where the task does not say."""
    if not results.floor or (score := results.floor.scores.get(results.headline)) is None:
        return ""
    value = with_unit(score, results.metrics[results.headline].unit)
    return f"Floor: {results.floor.name} scores {value}."
