"""The tables that the console, the summary and the page share."""

from collections.abc import Sequence

import numpy as np

from washboard.api.audit import CLEAN
from washboard.reports.digest import (
    BRIEF,
    NONE,
    by_condition,
    change_cells,
    changed,
    compared,
    counted_in,
    heading,
    link,
    merit,
    open_gates,
    score_cells,
    score_columns,
    sizes,
    target,
    weakest,
    worst_of,
)
from washboard.reports.parts import Table, Value, cell
from washboard.reports.text import in_words
from washboard.results import ConditionResult, Estimate, Results


def brief_tables(results: Results) -> list[Table]:
    """The tables of a short summary. A run that dropped below its baseline leads with that."""
    dropped = any(gate.drop for gate in open_gates(results))
    title, shown = ("Worst changes", changed) if dropped else ("Weakest", weakest)
    conditions = condition_table(results, title, shown(results)[:BRIEF])
    tables = [conditions, scenario_table(results), slice_table(results), class_table(results)]
    return [table for table in tables if table.rows]


def slice_table(results: Results) -> Table:
    """Each slice's clean score and its worst, lowest first."""
    name, metric = results.headline, results.metrics[results.headline]
    ranked: list[tuple[float, list[Value]]] = []
    for title, clean in results.conditions[CLEAN].slices.items():
        scores = by_condition(results, name, title)
        row: list[Value] = [
            title,
            counted_in(clean, name),
            cell(clean.scores.get(name), metric.unit),
        ]
        row += [*change_cells(results, clean, name), worst_of(scores, metric)]
        lowest = min((merit(score, metric) for score in scores.values()), default=np.inf)
        ranked.append((lowest, row))
    change = ["Change"] if compared(results) else []
    columns = ["Slice", "Samples", f"Clean {metric.title}", *change, "Worst"]
    return Table(columns, [row for _, row in sorted(ranked, key=lambda pair: pair[0])])


def class_table(results: Results) -> Table:
    """The few classes that surely lose most under the conditions."""
    if results.class_metric is None:
        return Table([], [])
    name, metric = results.class_metric, results.metrics[results.class_metric]
    rows: list[list[Value]] = [
        [
            label,
            result.count,
            cell(result.scores[name], metric.unit),
            cell(result.loss, metric.unit),
        ]
        for label, result in results.classes.items()
        if result.loss and (result.loss.low or 0) > 0
    ]
    return Table(["Class", "Labelled", f"Mean {metric.title}", "Loss from clean"], rows[:3])


def condition_table(results: Results, title: str, shown: Sequence[ConditionResult]) -> Table:
    measures = list(dict.fromkeys(name for result in shown for name in sizes(result)))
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
    extra = ["Target"] if targeted else []
    extra += [in_words(name).capitalize() for name in measures]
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
        np.array([(score or NONE).value for score in column], float) for column in (first, second)
    )
    return bool(np.isfinite(ours).any()) and np.allclose(ours, theirs, equal_nan=True)
