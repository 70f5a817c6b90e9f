"""Several runs side by side, in the console and as a page."""

from rich.console import Console

from washboard.api.audit import CLEAN
from washboard.reports import digest
from washboard.reports.console import show_line, show_table
from washboard.reports.curves import curves_of_runs
from washboard.reports.page import Cell, Notice, Section, Table, Text, Value, cell, page
from washboard.reports.text import counted
from washboard.scoring.comparison import Comparison
from washboard.scoring.results import Results

MOST_CHANGES = 200


def show_comparison(console: Console, comparison: Comparison) -> None:
    show_line(console, _scope(comparison), "bold")
    for warning in _partial(comparison):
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
    warnings = [Notice(text) for text in [*_partial(comparison), *findings]]
    method = f"{first.resampling} They are shown as small figures and as bands."
    sections = [
        Section("Against the baseline", [*warnings, _summaries(comparison)]),
        Section("Ranking", [_ranking(comparison)]),
        Section("Curves", curves_of_runs(comparison.runs)),
        Section("What changed", [_changes(*run) for run in _others(comparison).items()]),
        Section("Method", [Text(method), _models(comparison)]),
    ]
    description = f"{_scope(comparison)}. {first.description}"
    return page(f"Comparison: {first.name}", [one for one in sections if one.parts], description)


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


def _partial(comparison: Comparison) -> list[str]:
    runs = comparison.runs.items()
    return [f"{name}: {digest.partial(run)}" for name, run in runs if not run.complete]


def _summaries(comparison: Comparison) -> Table:
    """The table of Shen et al.: the clean change, then each scenario's summaries."""
    runs, first = _others(comparison), _first(comparison)
    name = first.headline
    metric = first.metrics[name]
    titles = {key: run.summaries[key] for run in runs.values() for key in run.baseline_summaries}
    scenarios = [scenario for run in runs.values() for scenario in run.scenarios.values()]
    changes = [scenario.change.get(name) for scenario in scenarios]
    # A summary that is the mean change under another name titles that column, for clean too.
    twins = [key for key in titles if digest.same(changes, [s.scores.get(key) for s in scenarios])]
    mean_change = titles.pop(twins[0]) if twins else f"{metric.title} change"
    rows: list[list[Value]] = []
    for group in [CLEAN, *first.scenarios]:
        for title, run in runs.items():
            scored = run.conditions[CLEAN] if group == CLEAN else run.scenarios[group]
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
            "" if place else group,
            rank.run,
            cell(rank.score, metric.unit),
            Cell(", ".join(rank.better_than), tone="good") if rank.better_than else "none",
        ]
        for group, ranks in comparison.rankings.items()
        for place, rank in enumerate(ranks)
    ]
    columns = ["Scenario", "Best first", digest.heading(metric), "Really better than"]
    return Table(columns, rows, "Paired tests, with false alarms held to 5% over the whole table.")


def _changes(name: str, run: Results) -> Table:
    changed = digest.changed(run)
    rows: list[list[Value]] = [
        [one.condition.id, *digest.score_cells(run, one, run.headline)]
        for one in changed[:MOST_CHANGES]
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
