"""A run in a few plain sentences, for a reader who has never seen Washboard."""

from collections import Counter

import washboard as wb
from washboard.reports.page import Table, Tone, counted, digest, prose, with_unit

_MOVES: dict[str, Tone] = {"worse": "bad", "better": "good"}


def opening(results: wb.Results) -> list[str]:
    sentences = [
        _verdict(results),
        digest.clean_score(results),
        _weakest(results),
        _below_floor(results),
        _against_baseline(results),
    ]
    return [sentence for sentence in sentences if sentence]


def metric_terms(results: wb.Results) -> dict[str, str]:
    """What each metric means, from its own description."""
    terms = {}
    for metric in results.metrics.values():
        direction = "Higher is better." if metric.higher_is_better else "Lower is better."
        best = "Nearer 0 is better." if metric.signed else direction
        terms[metric.title] = f"{prose(metric.description)} {best}".strip()
    return terms


def summary_terms(results: wb.Results, table: Table) -> dict[str, str]:
    """What each summary among a table's columns means."""
    return {
        title: prose(results.summary_descriptions.get(name, ""))
        for name, title in results.summaries.items()
        if title in table.columns
    }


def moved(results: wb.Results) -> Counter[Tone]:
    """How many conditions are clearly `bad` or `good` against the baseline."""
    metric = results.metrics[results.headline]
    changes = (result.change[results.headline] for result in digest.changed(results))
    return Counter(digest.change_tone(change, metric) for change in changes)


def _verdict(results: wb.Results) -> str:
    counts = Counter(gate.status for gate in results.gates)
    checks = counted(len(results.gates), "check")
    if counts["failed"]:
        failed = f"The model failed {counts['failed']:,} of {checks}"
        if counts["inconclusive"]:
            return f"{failed}, and {counts['inconclusive']:,} more could not be settled."
        return f"{failed}."
    if counts["inconclusive"]:
        return f"The samples are too few to settle {counts['inconclusive']:,} of {checks}."
    return f"The model passed {checks}." if results.gates else ""


def _weakest(results: wb.Results) -> str:
    ranked = digest.weakest(results)
    if not ranked:
        return ""
    name, unit = ranked[0].condition.id, results.metrics[results.headline].unit
    score = with_unit(results.score(name), unit)
    if len(ranked) == 1:
        return f"With the images changed by the condition {name}, it is {score}."
    return (
        f"The images were then changed in {len(results.conditions) - 1:,} ways, called conditions. "
        f"The worst for this model is {name}, at {score}."
    )


def _below_floor(results: wb.Results) -> str:
    floor, metric = results.floor, results.metrics[results.headline]
    if floor is None or results.headline not in floor.scores:
        return ""
    level = floor.scores[results.headline]
    scores = [result.scores[results.headline].value for result in digest.weakest(results)]
    below = sum(digest.merit(score or 0, metric) < digest.merit(level, metric) for score in scores)
    sentence = (
        f"A model that never looks at the image ({floor.name}) scores "
        f"{with_unit(level, metric.unit)}"
    )
    if not scores:
        return f"{sentence}."
    verb = "scores" if below == 1 else "score"
    return (
        f"{sentence}, and {below:,} of {counted(len(scores), 'condition')} {verb} worse than that."
    )


def _against_baseline(results: wb.Results) -> str:
    if results.baseline is None or not digest.compared(results):
        return ""
    counts = moved(results)
    against = f"Against the baseline, {results.baseline.name},"
    if not counts["bad"] and not counts["good"]:
        return f"{against} no condition is clearly worse or better."
    moves = [
        f"{word} in {counted(counts[tone], 'condition')}"
        for word, tone in _MOVES.items()
        if counts[tone]
    ]
    return f"{against} it is clearly {' and '.join(moves)}."
