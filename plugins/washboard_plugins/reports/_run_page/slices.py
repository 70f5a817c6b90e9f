"""The scores of parts of the data, and the weak parts that nobody asked about."""

from washboard import CLEAN
from washboard.reports.page import Cell, Notice, Part, Table, Text, Value, digest, prose
from washboard.results import ConditionResult, Results

MOST_SLICES, MOST_IN_CONDITION = 200, 12


def slice_parts(results: Results) -> list[Part]:
    """The weak slices, then a table for each metric."""
    parts: list[Part] = [Notice(prose(weak.message)) for weak in results.weak_slices]
    if results.weak_slices:
        told = (
            "Washboard looked for these unasked, in every column of the data. The chance that any "
            "of them is a false alarm is at most 5%."
        )
        parts.append(Text(told))
    if results.slices:
        parts += [_over_scenarios(results, name) for name in results.metrics]
    return parts


def slices_under(results: Results, result: ConditionResult) -> list[Table]:
    """The headline score of each slice in one condition, worst first."""
    name, metric = results.headline, results.metrics[results.headline]

    def merit(title: str) -> tuple[bool, float]:
        score = result.slices[title].scores[name].value
        return score is None, digest.merit(score or 0, metric)

    rows: list[list[Value]] = [
        [title, part.samples, *digest.score_cells(results, part, name)]
        for title in sorted(result.slices, key=merit)[:MOST_IN_CONDITION]
        for part in [result.slices[title]]
    ]
    title = "Slice" if len(result.slices) <= MOST_IN_CONDITION else "Worst slices"
    columns = [title, "Samples", *digest.score_columns(results, metric.title)]
    return [Table(columns, rows)] if rows else []


def _over_scenarios(results: Results, name: str) -> Table:
    metric = results.metrics[name]
    groups = {CLEAN: results.conditions[CLEAN], **results.scenarios}
    rows: list[list[Value]] = []
    for title, info in list(results.slices.items())[:MOST_SLICES]:
        row: list[Value] = [Cell(title, "" if "=" in title else info.description), info.samples]
        for scored in groups.values():
            row += digest.score_cells(results, scored.slices[title], name)[::2]
        scores = {
            condition: score
            for condition, result in results.conditions.items()
            if (score := result.slices[title].scores[name].value) is not None
        }
        rows.append([*row, digest.worst_of(scores, metric)])
    headings = [
        heading for group in groups for heading in digest.score_columns(results, group)[::2]
    ]
    caption = f"{digest.heading(metric)} in each slice: clean, and its mean over each scenario."
    if digest.compared(results):
        caption += " Each change is against the baseline."
    if len(results.slices) > MOST_SLICES:
        caption += (
            f" These are {MOST_SLICES} of {len(results.slices):,}; breakdown.csv holds them all."
        )
    return Table(["Slice", "Samples", *headings, "Worst condition"], rows, caption, fold=12)
