"""A run's charts: score against level, and against what was measured."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from washboard import CLEAN
from washboard.reports.page import Chart, Charts, Part, Rule, Series, cell, digest, in_words
from washboard.results import ConditionResult, Results
from washboard_plugins.reports._members import PREFIX
from washboard_plugins.reports._run_page.ladders import Ladder, ladders
from washboard_plugins.reports._run_page.settings import tooltip

WIDE_RANGE = 16
"""An axis whose ends are this many times apart is logarithmic."""

Points = Sequence[tuple[float, ConditionResult]]


def curves(results: Results, name: str) -> list[Part]:
    """One metric's charts. The small ones share a scale, so that they can be compared."""
    rows = ladders(results)
    conditions = results.conditions.values()
    measures = dict.fromkeys(key for result in conditions for key in _sizes(result))
    together = [_against_measure(results, name, rows, measure) for measure in measures]
    attacks = [row for row in rows if row.unit == "epsilon"]
    if len(attacks) > 1:
        together.insert(0, _against_strength(results, name, attacks))
    y_range = _range([results], name)
    small = [replace(_against_level(results, name, row), y_range=y_range) for row in rows]
    return [*together, Charts(small)] if small else []


def curves_of_runs(runs: Mapping[str, Results]) -> list[Part]:
    """The headline score against level, with a line for each run. The first is the baseline."""
    name = next(iter(runs.values())).headline
    y_range = _range(runs.values(), name)
    charts: dict[tuple[str, str], Chart] = {}
    for title, results in runs.items():
        for ladder in ladders(results):
            chart = _against_level(results, name, ladder)
            key, line = (chart.title, chart.x_title), replace(chart.series[0], name=title, opens=())
            line = replace(line, labels=[f"{title}, {label}" for label in line.labels])
            if title == next(iter(runs)):
                line = replace(line, style="reference")
            chart = replace(chart, rules=_floor(results, name))  # each run has its own clean score
            earlier = charts[key].series if key in charts else []
            charts[key] = replace(chart, series=[*earlier, line], y_range=y_range)
    return [Charts(list(charts.values()))] if charts else []


def _against_level(results: Results, name: str, ladder: Ladder) -> Chart:
    steps = list(ladder.steps)
    log_x = ladder.unit is not None and _wide(steps)
    # A strength of 0 need not be the clean image: less visibility is worse.
    from_clean = [(0.0, results.conditions[CLEAN])] if ladder.unit is None else []
    points = [*from_clean, *ladder.steps.items()]
    series = [_series(results, name, "this run", points)]
    if digest.compared(results):
        series.append(_series(results, name, "baseline", points, baseline=True))
    if not ladder.ordered:
        series[0] = replace(series[0], style="points")
    ticks = [(x, CLEAN if result.condition.id == CLEAN else f"{x:g}") for x, result in points]
    title = digest.heading(results.metrics[name])
    shown = ticks if ladder.unit is None or (log_x and len(ticks) <= 6) else []
    rules = _floor(results, name) + ([] if from_clean else _clean(results, name))
    return Chart(ladder.name, ladder.axis, title, series, rules, log_x, x_ticks=shown)


def _against_measure(results: Results, name: str, rows: Sequence[Ladder], measure: str) -> Chart:
    series = []
    for ladder in rows:
        measured = [step for step in ladder.steps.values() if measure in _sizes(step)]
        points = [(step.measures[measure], step) for step in measured]
        if points:
            series.append(_series(results, name, ladder.name, points))
    return _together(results, name, in_words(measure), series)


def _against_strength(results: Results, name: str, rows: Sequence[Ladder]) -> Chart:
    series = [_series(results, name, row.name, list(row.steps.items())) for row in rows]
    return _together(results, name, rows[0].axis, series)


def _together(results: Results, name: str, axis: str, series: Sequence[Series]) -> Chart:
    rules = _floor(results, name) + _clean(results, name)
    metric = results.metrics[name]
    log_x = _wide([x for line in series for x in line.x])
    title = f"{metric.title} against {axis}"
    return Chart(title, axis, digest.heading(metric), series, rules, log_x)


def _sizes(result: ConditionResult) -> dict[str, float]:
    """The measures to plot against. An ensemble has none, since it stops early on a broken sample."""
    return {} if any(key.startswith(PREFIX) for key in result.measures) else digest.sizes(result)


def _series(
    results: Results, name: str, title: str, points: Points, *, baseline: bool = False
) -> Series:
    shown = [result for _, result in points]
    scores = [result.baseline if baseline else result.scores for result in shown]
    estimates = [by_metric.get(name, digest.NONE) for by_metric in scores]
    prefix = "baseline, " if baseline else ""
    labels = [
        prefix + tooltip(result, cell(estimate, results.metrics[name].unit))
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


def _clean(results: Results, name: str) -> list[Rule]:
    score = results.score(CLEAN, name)
    return [] if score is None else [Rule(CLEAN, score)]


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
            for score in (result.scores[name], result.baseline.get(name, digest.NONE)):
                values += [end for end in (score.low, score.value, score.high) if end is not None]
    if not values:
        return None
    margin = 0.05 * (max(values) - min(values)) or 1
    return min(values) - margin, max(values) + margin


def _wide(values: Sequence[float]) -> bool:
    return bool(values) and min(values) > 0 and max(values) >= WIDE_RANGE * min(values)
