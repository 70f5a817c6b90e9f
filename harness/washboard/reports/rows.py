"""A run's scores as one flat table, for `scores.csv` and for pandas."""

from collections.abc import Iterator
from typing import Any

from washboard.reports.digest import counted_in
from washboard.results import (
    ClassResult,
    ConditionResult,
    Estimate,
    Results,
    ScenarioResult,
    Scored,
)
from washboard.tools.messages import require

COLUMNS = (
    *("condition", "scenario", "metric", "value", "low", "high", "reason"),
    *("baseline", "change", "change_low", "change_high"),
    *("perturbation", "level", "strength", "samples", "complete"),
)
PART_COLUMNS = ("slice", "class", "count")
Row = dict[str, Any]


def score_table(results: Results, *, breakdown: bool = False) -> tuple[list[str], list[list[Any]]]:
    """The titles and rows: of the whole scores, or with `breakdown`, of the slices and classes."""
    rows = [
        keys | {"complete": results.complete} | row
        for keys, scored in _conditions_and_scenarios(results)
        for row in (_parts(scored) if breakdown else _scores(scored))
    ]
    fixed = [*COLUMNS[:2], *PART_COLUMNS, *COLUMNS[2:]] if breakdown else COLUMNS
    titles = list(dict.fromkeys([*fixed, *(name for row in rows for name in row)]))
    return titles, [[row.get(name) for name in titles] for row in rows]


def as_frame(results: Results, *, breakdown: bool = False) -> Any:
    titles, rows = score_table(results, breakdown=breakdown)
    return require("pandas").DataFrame(rows, columns=titles)


def _conditions_and_scenarios(
    results: Results,
) -> Iterator[tuple[Row, ConditionResult | ScenarioResult]]:
    for name, result in results.conditions.items():
        info = result.condition
        setting = {"perturbation": info.name, "level": info.level, "strength": info.strength}
        yield result.measures | {"condition": name} | setting, result
    for name, scenario in results.scenarios.items():
        yield {"scenario": name}, scenario


def _parts(scored: ConditionResult | ScenarioResult) -> Iterator[Row]:
    for kind, parts in (("slice", scored.slices), ("class", scored.classes)):
        for name, part in parts.items():
            count = part.count if isinstance(part, ClassResult) else None
            yield from ({kind: name, "count": count} | row for row in _scores(part))


def _scores(scored: Scored) -> Iterator[Row]:
    for metric, score in scored.scores.items():
        change = scored.change.get(metric, Estimate())
        yield dict(score) | {
            "metric": metric,
            "baseline": scored.baseline.get(metric, Estimate()).value,
            "change": change.value,
            "change_low": change.low,
            "change_high": change.high,
            "samples": counted_in(scored, metric),
        }
