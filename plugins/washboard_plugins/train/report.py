"""A training's page: the model before and after, and the curves."""

from collections.abc import Sequence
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
from washboard_plugins.train.log import COSTLY, Average, Log
from washboard_plugins.train.outcome import clean_cost, recovered_share, refusal

_WEAKEST = 10


def training_page(name: str, log: Log, after: wb.Results | None) -> str:
    notes = [refusal(log, after), *warnings(log, after), *log.remarks]
    sections = [Section("", [Notice(note) for note in notes if note])]
    if after is not None:
        more = Text("Every condition, with pictures, is in after/report.html.")
        table = gains(log, after, after.baseline_summaries)
        terms = metric_terms(after) | summary_terms(after, table)
        sections.append(Section("Before and after", [table, Terms(terms), _weakest(after), more]))
    if log.averages:
        sections.append(Section("The choice of weights", [_averages(log)]))
    sections.append(Section("Training", [Text(validation_line(log)), _curves(log), _rounds(log)]))
    return page(f"Training: {name}", sections, description(log))


def description(log: Log) -> str:
    start = "from scratch" if log.scratch else "from the model's weights"
    branch = ", with the frequency branch" if log.frequency_branch else ""
    unlabelled = log.samples.get("unlabelled")
    answered = f", {unlabelled:,} of them labelled by the original model" if unlabelled else ""
    return (
        f"{log.method['type']}{branch}, {start}: {log.last.step:,} steps of {log.batch_size} "
        f"examples from {log.samples['training']:,} images{answered}."
    )


def validation_line(log: Log) -> str:
    if log.chosen:
        original, chosen = log.averages[0], log.chosen
        return (
            f"Kept: {_title(chosen)}. Validation {log.metric}: clean {original.clean:.1f} to "
            f"{chosen.clean:.1f}, {log.basis} {original.perturbed:.1f} to {chosen.perturbed:.1f}."
        )
    first, last = log.rounds[0], log.last
    return (
        f"{log.metric} on {log.samples['validation']:,} validation samples: clean "
        f"{first.scores[wb.CLEAN]:.1f} to {last.scores[wb.CLEAN]:.1f}, "
        f"{log.basis} {first.perturbed:.1f} to {last.perturbed:.1f}."
    )


def warnings(log: Log, after: wb.Results | None) -> list[str]:
    found, cost = list(log.notes), clean_cost(after)
    if not log.averages and log.sign * (log.last.overall - log.rounds[0].overall) < 0:
        found.append(
            f"On validation data, {log.metric} is worse than before the training. Try a lower "
            "--learning-rate, or more training images."
        )
    if log.averages and log.averages[1].fault == COSTLY:
        original, trained = log.averages[:2]
        found.append(
            f"The fully trained weights were turned down. On validation data they took {log.basis} "
            f"from {original.perturbed:.1f} to {trained.perturbed:.1f}, but clean from "
            f"{original.clean:.1f} to {trained.clean:.1f}. More --steps may remove that cost, and "
            "the method's `keep: last` accepts it."
        )
    if cost and not refusal(log, after):
        found.append(f"{cost} That is beyond chance, so weigh it against the gains.")
    return found


def gains(log: Log, after: wb.Results, summaries: Sequence[str] = ()) -> Table:
    """The test scores of each scenario, and whether the training showed its perturbations."""
    metric, unit = after.headline, after.metrics[after.headline].unit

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


def _title(average: Average) -> str:
    names = {0.0: "the original weights", 1.0: "the trained weights"}
    return names.get(
        average.share, f"{average.share:.0%} trained, {1 - average.share:.0%} original"
    )


def _averages(log: Log) -> Table:
    best = log.chosen or log.averages[0]
    rows: list[list[Value]] = [
        [
            _title(average),
            average.clean,
            average.perturbed,
            "best" if average is best else average.fault,
        ]
        for average in log.averages
    ]
    caption = (
        f"{log.metric} on validation data. An average of trained and original weights often keeps "
        "most of the gain at less cost. The best has the best mean of the two scores."
    )
    return Table(["Weights", "Clean", log.basis, "Verdict"], rows, caption)


def _curves(log: Log) -> Charts:
    steps = [turn.step for turn in log.rounds]
    scores = [
        Series(wb.CLEAN, steps, [turn.scores[wb.CLEAN] for turn in log.rounds]),
        Series(f"mean of {log.basis}", steps, [turn.perturbed for turn in log.rounds]),
    ]
    losses = [Series("training loss", steps[1:], [turn.loss for turn in log.rounds[1:]])]
    title = f"On {log.samples['validation']:,} validation samples"
    return Charts(
        [Chart(title, "step", log.metric, scores), Chart("The loss", "step", "loss", losses)]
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
    for warning in warnings(log, results):
        tools.say(warning, "yellow", stderr=True)
    refused = refusal(log, results)
    if refused:
        tools.say(refused, "red", stderr=True)
    else:
        tools.say(f"Weights: {folder / WEIGHTS}")
    tools.say(f"Report: {folder / 'report.html'}")
