"""A run's charts: score against level, and against what was measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from washboard.api.audit import CLEAN
from washboard.reports import digest
from washboard.reports.ladders import Ladder, ladders
from washboard.reports.page import Chart, Charts, Part, Rule, Series, cell
from washboard.reports.text import in_words
from washboard.scoring.results import ConditionResult, Results

WIDE_RANGE = 16
"""An axis whose ends are this many times apart is logarithmic."""

Points = Sequence[tuple[float, ConditionResult]]


def curves(results: Results, name: str) -> list[Part]:
    """One metric's charts. The small ones share a scale, so that they can be compared."""
    rows = ladders(results)
    measures = dict.fromkeys(key for one in results.conditions.values() for key in one.measures)
    together = [_against_measure(results, name, rows, measure) for measure in measures]
    y_range = _range([results], name)
    small = [replace(_against_level(results, name, row), y_range=y_range) for row in rows]
    return [*together, Charts(small)] if small else []


def curves_of_runs(runs: Mapping[str, Results]) -> list[Part]:
    """The headline score against level, with a line for each run."""
    name = next(iter(runs.values())).headline
    y_range = _range(runs.values(), name)
    charts: dict[tuple[str, str], Chart] = {}
    for title, results in runs.items():
        for ladder in ladders(results):
            chart = _against_level(results, name, ladder)
            key, line = (chart.title, chart.x_title), replace(chart.series[0], name=title, opens=())
            line = replace(line, labels=[f"{title}, {label}" for label in line.labels])
            earlier = charts[key].series if key in charts else []
            charts[key] = replace(chart, series=[*earlier, line], y_range=y_range)
    return [Charts(list(charts.values()))] if charts else []


def _against_level(results: Results, name: str, ladder: Ladder) -> Chart:
    steps = list(ladder.steps)
    log_x = ladder.unit is not None and _wide(steps)
    from_clean = [] if log_x or steps[0] <= 0 else [(0.0, results.conditions[CLEAN])]
    points = [*from_clean, *ladder.steps.items()]
    series = [_series(results, name, "this run", points)]
    if digest.compared(results):
        series.append(_series(results, name, "baseline", points, baseline=True))
    if not ladder.ordered:
        series = [replace(one, style="points") for one in series]
    ticks = [(x, CLEAN if one.condition.id == CLEAN else f"{x:g}") for x, one in points]
    title = digest.heading(results.metrics[name])
    shown = ticks if ladder.unit is None or (log_x and len(ticks) <= 6) else []
    return Chart(ladder.name, ladder.axis, title, series, _floor(results, name), log_x, None, shown)


def _against_measure(results: Results, name: str, rows: Sequence[Ladder], measure: str) -> Chart:
    series = []
    for ladder in rows:
        measured = [one for one in ladder.steps.values() if measure in one.measures]
        if points := [(one.measures[measure], one) for one in measured]:
            series.append(_series(results, name, ladder.name, points))
    rules = _floor(results, name)
    if (clean := results.score(CLEAN, name)) is not None:
        rules.append(Rule(CLEAN, clean))
    metric, words = results.metrics[name], in_words(measure)
    log_x = _wide([x for one in series for x in one.x])
    return Chart(
        f"{metric.title} against {words}", words, digest.heading(metric), series, rules, log_x
    )


def _series(
    results: Results, name: str, title: str, points: Points, *, baseline: bool = False
) -> Series:
    shown = [one for _, one in points]
    estimates = [(one.baseline if baseline else one.scores).get(name, digest.NONE) for one in shown]
    labels = [
        "baseline, " * baseline + digest.tooltip(result, cell(estimate, results.metrics[name].unit))
        for result, estimate in zip(shown, estimates, strict=True)
    ]
    return Series(
        title,
        [x for x, _ in points],
        [estimate.value for estimate in estimates],
        [estimate.low for estimate in estimates],
        [estimate.high for estimate in estimates],
        "reference" if baseline else "line",
        labels,
        [result.condition.id for result in shown],
    )


def _floor(results: Results, name: str) -> list[Rule]:
    floor = results.floor
    if floor is None or name not in floor.scores:
        return []
    return [Rule(f"floor: {floor.name}", floor.scores[name])]


def _range(runs: Iterable[Results], name: str) -> tuple[float, float] | None:
    values = []
    for results in runs:
        values += [rule.y for rule in _floor(results, name)]
        for result in results.conditions.values():
            for one in (result.scores[name], result.baseline.get(name, digest.NONE)):
                values += [value for value in (one.low, one.value, one.high) if value is not None]
    if not values:
        return None
    margin = 0.05 * (max(values) - min(values)) or 1
    return min(values) - margin, max(values) + margin


def _wide(values: Sequence[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) >= WIDE_RANGE * min(values)
