"""CSV that is safe in a spreadsheet, and `scores.csv`: a row for each score of a run."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from typing import Any

from washboard.reports.digest import NONE
from washboard.reports.text import printable
from washboard.scoring.results import Results, Scored

COLUMNS = (
    *("condition", "scenario", "metric", "value", "low", "high", "reason"),
    *("baseline", "change", "change_low", "change_high"),
    *("perturbation", "level", "strength", "samples", "complete"),
)


def scores_csv(results: Results) -> str:
    rows = list(_rows(results))
    columns = list(dict.fromkeys([*COLUMNS, *(name for row in rows for name in row)]))
    return as_csv(columns, ([row.get(name) for name in columns] for row in rows))


def _rows(results: Results) -> Iterator[dict[str, Any]]:
    run = {"samples": results.samples, "complete": results.complete}
    for name, result in results.conditions.items():
        info = result.condition
        keys = {"perturbation": info.name, "level": info.level, "strength": info.strength}
        for row in _scores(result):
            yield result.measures | {"condition": name} | keys | run | row
    for name, scenario in results.scenarios.items():
        for row in _scores(scenario):
            yield {"scenario": name} | run | row


def _scores(scored: Scored) -> Iterator[dict[str, Any]]:
    for metric, score in scored.scores.items():
        change = scored.change.get(metric, NONE)
        yield dict(score) | {
            "metric": metric,
            "baseline": scored.baseline.get(metric, NONE).value,
            "change": change.value,
            "change_low": change.low,
            "change_high": change.high,
        }


def as_csv(header: Iterable[str], rows: Iterable[Iterable[Any]]) -> str:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))
    return file.getvalue()


def _cell(value: Any) -> Any:
    match value:
        case bool():
            return str(value).lower()
        case float() if not math.isfinite(value):
            return ""
        case str():  # an apostrophe keeps a spreadsheet from running text as a formula
            text = printable(value)
            return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    return value
