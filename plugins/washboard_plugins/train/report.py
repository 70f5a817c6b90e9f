"""A training's page: the model before and after, and the curves."""

from pathlib import Path

from rich.console import Console

import washboard as wb
from washboard import tools
from washboard.reports.page import (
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
    digest,
    page,
    show_table,
)
from washboard.results import Scored
from washboard_plugins.reports._opening import metric_terms, summary_terms
from washboard_plugins.train.checkpoint import WEIGHTS
from washboard_plugins.train.log import Log
from washboard_plugins.train.recovery import recovered_share

_WEAKEST = 10


def training_page(name: str, log: Log, after: wb.Results | None) -> str:
    sections = [Section("", [Notice(note) for note in warnings(log)])]
    if after is not None:
        more = Text("Every condition, with pictures, is in after/report.html.")
        table = gains(log, after)
        terms = metric_terms(after) | summary_terms(after, table)
        sections.append(Section("Before and after", [table, Terms(terms), _weakest(after), more]))
    sections.append(Section("Training", [Text(validation_line(log)), _curves(log), _rounds(log)]))
    return page(f"Training: {name}", sections, description(log))


def description(log: Log) -> str:
    start = "from scratch" if log.scratch else "from the model's weights"
    branch = ", with the frequency branch" if log.frequency_branch else ""
    return (
        f"{log.method['type']}{branch}, {start}: {log.last.step:,} steps of {log.batch_size} "
        f"examples from {log.samples['training']:,} images."
    )


def validation_line(log: Log) -> str:
    first, last = log.rounds[0], log.last
    return (
        f"{log.metric} on {log.samples['validation']:,} validation samples: clean "
        f"{first.scores[wb.CLEAN]:.1f} to {last.scores[wb.CLEAN]:.1f}, "
        f"{log.basis} {first.perturbed:.1f} to {last.perturbed:.1f}."
    )


def warnings(log: Log) -> list[str]:
    change = log.last.overall - log.rounds[0].overall
    worse = (change < 0) if log.higher_is_better else (change > 0)
    advice = (
        f"On validation data, {log.metric} is worse than before the training. Try a lower "
        "--learning-rate, or more training images."
    )
    return [*log.notes, *([advice] if worse else [])]


def gains(log: Log, after: wb.Results) -> Table:
    """The test scores of each scenario, and whether the training showed its perturbations."""
    metric, unit = after.headline, after.metrics[after.headline].unit
    summaries = after.baseline_summaries

    def row(name: str, scored: Scored, recovered: Value, seen: str) -> list[Value]:
        return [
            name,
            cell(scored.baseline[metric].value, unit),
            cell(scored.scores[metric].value, unit),
            cell(scored.change[metric], unit, signed=True),
            recovered,
            *(cell(scored.scores[s].value, unit) if s in scored.scores else "" for s in summaries),
            seen,
        ]

    rows = [row(wb.CLEAN, after.conditions[wb.CLEAN], "", "")]
    for name, scenario in after.scenarios.items():
        seen = [
            after.conditions[key].condition.perturbation in log.seen for key in scenario.conditions
        ]
        share = cell(recovered_share(after, name), "%")
        rows.append(
            row(name, scenario, share, "yes" if all(seen) else "partly" if any(seen) else "no")
        )
    titles = [after.summaries[name] for name in summaries]
    return Table(
        ["Scenario", "Before", "After", "Change", "Recovered %", *titles, "Trained on"],
        rows,
        f"Mean {after.metrics[metric].title} on {after.samples:,} test samples. Recovered is the "
        "change as a share of what the scenario had cost the model before.",
    )


def _weakest(after: wb.Results) -> Table:
    rows: list[list[Value]] = [
        [result.condition.id, *digest.score_cells(after, result, after.headline)]
        for result in digest.weakest(after)
    ]
    caption = "Conditions, those that are now weakest first."
    return Table(["Condition", "After", "Before", "Change"], rows, caption, _WEAKEST)


def _curves(log: Log) -> Charts:
    steps = [turn.step for turn in log.rounds]
    scores = [
        Series(wb.CLEAN, steps, [turn.scores[wb.CLEAN] for turn in log.rounds]),
        Series(f"mean of {log.basis}", steps, [turn.perturbed for turn in log.rounds]),
    ]
    losses = [Series("training loss", steps[1:], [turn.loss for turn in log.rounds[1:]])]
    title = f"On {log.samples['validation']:,} validation samples"
    return Charts(
        [Chart(title, "step", log.metric, scores), Chart("The task's loss", "step", "loss", losses)]
    )


def _rounds(log: Log) -> Table:
    rows: list[list[Value]] = [
        [
            turn.step,
            turn.stage if turn.kept else f"{turn.stage} (undone)",
            turn.loss,
            turn.scores[wb.CLEAN],
            turn.perturbed,
            turn.note,
        ]
        for turn in log.rounds
    ]
    seconds = sum(turn.seconds for turn in log.rounds)
    waited = sum(turn.waited for turn in log.rounds)
    caption = (
        f"The steps took {seconds:,.0f} s, of which {waited:,.0f} s were spent waiting for data."
    )
    return Table(["Step", "Stage", "Loss", "Clean", log.basis, "Note"], rows, caption, _WEAKEST)


def show_training(folder: Path, log: Log, results: wb.Results | None) -> None:
    tools.say(f"{description(log)}\n{validation_line(log)}")
    if results:
        show_table(Console(), gains(log, results))
        if results.verdict:
            tools.say(f"Gates: {results.verdict}. See {folder / 'after' / 'report.html'}.")
    for warning in warnings(log):
        tools.say(warning, "yellow", stderr=True)
    tools.say(f"Weights: {folder / WEIGHTS}\nReport: {folder / 'report.html'}")
