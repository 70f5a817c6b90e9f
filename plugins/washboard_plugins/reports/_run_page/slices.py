"""The scores of parts of the data, and the weak parts that nobody asked about."""

from washboard import CLEAN
from washboard.reports.page import Notice, Part, Table, Terms, Text, Value, cell, digest, prose
from washboard.results import ConditionResult, Results, Scored

MOST_SLICES, MOST_IN_CONDITION = 200, 12
_WHOLE = "all samples"


def slice_parts(results: Results) -> list[Part]:
    """The weak slices, then a table for each metric."""
    parts: list[Part] = [Notice(prose(weak.message)) for weak in results.weak_slices]
    if results.weak_slices:
        text = (
            "Washboard looked for these unasked, in every column of the data. The chance that any "
            "of them is a false alarm is at most 5%."
        )
        parts.append(Text(text))
    if not results.slices:
        return parts
    text = (
        "A slice is a part of the samples. Under a scenario stands its mean over those conditions."
    )
    if len(results.slices) > MOST_SLICES:
        text += (
            f" These are {MOST_SLICES} of {len(results.slices):,}; breakdown.csv holds them all."
        )
    ranges = {name: info.description for name, info in results.slices.items() if "=" not in name}
    parts += [Text(text), Terms(ranges)]
    for name in results.metrics:
        parts.append(_scores(results, name))
        if digest.compared(results):
            parts.append(_changes(results, name))
    return parts


def slices_under(results: Results, result: ConditionResult) -> list[Table]:
    """The headline score of each slice in one condition, worst first."""
    name, metric = results.headline, results.metrics[results.headline]

    def merit(title: str) -> tuple[bool, float]:
        score = result.slices[title].scores[name].value
        return score is None, digest.merit(score or 0, metric)

    rows: list[list[Value]] = []
    for title in sorted(result.slices, key=merit)[:MOST_IN_CONDITION]:
        part = result.slices[title]
        rows.append(
            [title, digest.counted_in(part, name), *digest.score_cells(results, part, name)]
        )
    title = "Slice" if len(result.slices) <= MOST_IN_CONDITION else "Worst slices"
    columns = [title, "Samples", *digest.score_columns(results, metric.title)]
    return [Table(columns, rows)] if rows else []


def _scores(results: Results, name: str) -> Table:
    metric, rows = results.metrics[name], []
    for title, parts in _by_slice(results).items():
        row: list[Value] = [title or _WHOLE, digest.counted_in(parts[0], name)]
        row += [cell(part.scores[name], metric.unit) for part in parts]
        rows.append([*row, digest.worst_of(digest.by_condition(results, name, title), metric)])
    columns = [digest.heading(metric), "Samples", CLEAN, *results.scenarios, "Worst condition"]
    return Table(columns, rows, fold=12)


def _changes(results: Results, name: str) -> Table:
    rows: list[list[Value]] = [
        [title or _WHOLE, *(digest.score_cells(results, part, name)[-1] for part in parts)]
        for title, parts in _by_slice(results).items()
    ]
    heading = f"Change in {results.metrics[name].title} against the baseline"
    return Table([heading, CLEAN, *results.scenarios], rows, fold=12)


def _by_slice(results: Results) -> dict[str | None, list[Scored]]:
    """The clean scores and each scenario's: of all the samples, under None, and of each slice."""
    groups = [results.conditions[CLEAN], *results.scenarios.values()]
    found: dict[str | None, list[Scored]] = {None: list(groups)}
    for title in list(results.slices)[:MOST_SLICES]:
        found[title] = [group.slices[title] for group in groups]
    return found
