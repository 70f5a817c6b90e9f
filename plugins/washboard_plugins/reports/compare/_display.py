"""Several runs side by side, in the console and as a page."""

from rich.console import Console

from washboard import CLEAN
from washboard.reports.page import (
    Cell,
    Chart,
    Charts,
    Notice,
    Section,
    Series,
    Table,
    Terms,
    Text,
    Value,
    cell,
    counted,
    digest,
    page,
    prose,
    show_line,
    show_table,
    tables,
)
from washboard.results import Results, Scored
from washboard_plugins.reports._opening import metric_terms, moved, summary_terms
from washboard_plugins.reports._run_page.curves import curves_of_runs
from washboard_plugins.reports.compare._ranking import Comparison

MOST_CHANGES = 200


def show_comparison(console: Console, comparison: Comparison) -> None:
    show_line(console, _scope(comparison), "bold")
    for verdict in _verdicts(comparison):
        show_line(console, verdict)
    for warning in _unshared(comparison):
        show_line(console, warning, "bold yellow")
    for table in (_summaries(comparison), _ranking(comparison)):
        if table.rows:
            console.print()
            show_table(console, table, len(table.rows))


def comparison_page(comparison: Comparison) -> str:
    first = _first(comparison)
    findings = [
        f"{name}: {finding}" for name, run in comparison.runs.items() for finding in run.findings
    ]
    warnings = [Notice(prose(text)) for text in [*_unshared(comparison), *findings]]
    verdicts = [Text(verdict) for verdict in _verdicts(comparison)]
    versions = Charts([_by_version(comparison, name) for name in first.metrics], large=True)
    summaries = _summaries(comparison)
    terms = summary_terms(list(comparison.runs.values())[-1], summaries)
    method = f"{first.resampling} They are shown as small figures and as bands."
    sections = [
        Section("Verdict", [*verdicts, *warnings]),
        Section("Scores by version", [versions, Terms(metric_terms(first))]),
        Section("Against the baseline", [summaries, Terms(terms)]),
        Section("Ranking", [_ranking(comparison)]),
        Section("What changed", [_changes(*run) for run in _others(comparison).items()]),
        Section("Curves", curves_of_runs(comparison.runs)),
        Section("Method", [Text(method), _models(comparison)]),
    ]
    shown = [section for section in sections if section.parts]
    return page(f"Comparison: {first.name}", shown, f"{_scope(comparison)}.")


def _first(comparison: Comparison) -> Results:
    return next(iter(comparison.runs.values()))


def _others(comparison: Comparison) -> dict[str, Results]:
    return dict(list(comparison.runs.items())[1:])


def _scope(comparison: Comparison) -> str:
    first = _first(comparison)
    return (
        f"{counted(len(comparison.runs), 'run')} on {counted(first.samples, 'sample')} and "
        f"{counted(len(first.conditions), 'condition')}; the baseline is {next(iter(comparison.runs))}"
    )


def _verdicts(comparison: Comparison) -> list[str]:
    """Each run's verdict, and then what a verdict on means can hide."""
    sentences = list(comparison.verdicts)
    for name, run in _others(comparison).items():
        worse = moved(run)["bad"]
        if worse:
            worst = digest.changed(run)[0].condition.id
            sentences.append(
                f"Taken singly, {name} is clearly worse in {counted(worse, 'condition')}. Its "
                f"largest drop is under {worst}."
            )
    if _unshared(comparison):
        sentences.append("This holds only for the samples and conditions that every run has.")
    return sentences


def _unshared(comparison: Comparison) -> list[str]:
    runs = comparison.runs.items()
    return [f"{name}: {sentence}" for name, run in runs for sentence in digest.pairing(run)]


def _scored(run: Results, group: str) -> Scored:
    return run.conditions[CLEAN] if group == CLEAN else run.scenarios[group]


def _by_version(comparison: Comparison, name: str) -> Chart:
    """A line for clean and for each scenario, through the runs in the order given."""
    metric, places = _first(comparison).metrics[name], range(len(comparison.runs))
    series = []
    for group in comparison.rankings:
        scores = [_scored(run, group).scores[name] for run in comparison.runs.values()]
        shown = [cell(score, metric.unit) for score in scores]
        labels = [
            f"{run}, {group}: {text.text}" + (f" ({text.note})" if text.note else "")
            for run, text in zip(comparison.runs, shown, strict=True)
        ]
        points = [(score.value, score.low, score.high) for score in scores]
        values, low, high = zip(*points, strict=True)
        series.append(Series(group, places, values, low, high, labels=labels))
    ticks = list(zip(places, comparison.runs, strict=True))
    return Chart(f"{metric.title} by version", "", digest.heading(metric), series, x_ticks=ticks)


def _summaries(comparison: Comparison) -> Table:
    """The table of Shen et al.: the clean change, then each scenario's summaries."""
    runs, first = _others(comparison), _first(comparison)
    name = first.headline
    metric = first.metrics[name]
    titles = {key: run.summaries[key] for run in runs.values() for key in run.baseline_summaries}
    scenarios = [scenario for run in runs.values() for scenario in run.scenarios.values()]
    changes = [scenario.change.get(name) for scenario in scenarios]
    # A summary that is the mean change under another name titles that column, for clean too.
    twins = [
        key
        for key in titles
        if tables.same(changes, [scenario.scores.get(key) for scenario in scenarios])
    ]
    mean_change = titles.pop(twins[0]) if twins else f"{metric.title} change"
    rows: list[list[Value]] = []
    for group in [CLEAN, *first.scenarios]:
        for title, run in runs.items():
            scored = _scored(run, group)
            change = scored.change.get(name, digest.NONE)
            shown = cell(change, metric.unit, signed=True, tone=digest.change_tone(change, metric))
            found = [
                cell(scored.scores[key], metric.unit) if key in scored.scores else Cell("")
                for key in titles
            ]
            rows.append([group, title, shown, *found])
    return Table(["Scenario", "Run", mean_change, *titles.values()], rows)


def _ranking(comparison: Comparison) -> Table:
    first = _first(comparison)
    metric = first.metrics[first.headline]
    rows: list[list[Value]] = [
        [
            group,
            rank.run,
            cell(rank.score, metric.unit),
            ", ".join(rank.better_than) or "none",
        ]
        for group, ranks in comparison.rankings.items()
        for rank in ranks
    ]
    columns = ["Scenario", "Best first", digest.heading(metric), "Really better than"]
    return Table(columns, rows, "Paired tests, with false alarms held to 5% over the whole table.")


def _changes(name: str, run: Results) -> Table:
    changed = digest.changed(run)
    rows: list[list[Value]] = [
        [result.condition.id, *digest.score_cells(run, result, run.headline)]
        for result in changed[:MOST_CHANGES]
    ]
    columns = ["Condition", *digest.score_columns(run, digest.heading(run.metrics[run.headline]))]
    caption = f"{name} differs in {counted(len(changed), 'condition')}; worst change first."
    if len(changed) > MOST_CHANGES:
        caption += f" These are the first {MOST_CHANGES}."
    return Table(columns, rows, caption, fold=8)


def _models(comparison: Comparison) -> Table:
    rows = [
        [name, run.fingerprints.get("model") or "unknown", run.device]
        for name, run in comparison.runs.items()
    ]
    return Table(["Run", "Model fingerprint", "Device"], rows)
