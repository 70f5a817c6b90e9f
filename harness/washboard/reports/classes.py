"""Which classes suffer most."""

from dataclasses import replace
from statistics import fmean

from washboard.api.audit import CLEAN
from washboard.reports import digest
from washboard.reports.page import Table, Value, cell
from washboard.scoring.results import ConditionResult, Results

MOST_CLASSES, MOST_IN_CONDITION = 300, 5


def class_tables(results: Results) -> list[Table]:
    """For each metric that has classes: each one's clean score, its mean and its worst."""
    per_class = results.conditions[CLEAN].per_class
    return [_over_conditions(results, name) for name in results.metrics if per_class.get(name)]


def _over_conditions(results: Results, name: str) -> Table:
    metric, clean = results.metrics[name], results.conditions[CLEAN].per_class[name]
    perturbed = {
        key: one.per_class.get(name, {}) for key, one in results.conditions.items() if key != CLEAN
    }
    scores = {
        label: {key: found[label] for key, found in perturbed.items() if label in found}
        for label in clean
    }
    means = {label: fmean(found.values()) for label, found in scores.items() if found}
    losses = {label: digest.merit(clean[label] - mean, metric) for label, mean in means.items()}
    largest = max(losses.values(), default=0)
    rows: list[list[Value]] = []
    for label in sorted(clean, key=lambda label: -losses.get(label, 0))[:MOST_CLASSES]:
        found = scores[label]
        mean, loss = cell(means.get(label), metric.unit), cell(losses.get(label), metric.unit)
        if len(found) < len(perturbed):
            mean = replace(mean, note=f"in {len(found)} of {len(perturbed)} conditions")
        if largest > 0:
            loss = replace(loss, bar=max(losses.get(label, 0), 0) / largest)
        worst = min(found, key=lambda key: digest.merit(found[key], metric), default=None)
        there = [digest.link(worst), cell(found[worst], metric.unit)] if worst else ["", ""]
        rows.append([label, cell(clean[label], metric.unit), mean, loss, *there])
    caption = f"{digest.heading(metric)} by class, largest loss first."
    if len(clean) > MOST_CLASSES:
        caption += f" These are {MOST_CLASSES} of {len(clean):,}; results.json holds them all."
    columns = ["Class", "Clean", "Perturbed mean", "Loss", "Worst condition", "Score there"]
    return Table(columns, rows, caption, fold=10)


def classes_under(results: Results, result: ConditionResult) -> list[Table]:
    """The classes that lose most in one condition, by the first metric that has classes."""
    name = next((name for name in results.metrics if result.per_class.get(name)), None)
    if name is None:
        return []
    metric, scores = results.metrics[name], result.per_class[name]
    clean = results.conditions[CLEAN].per_class.get(name, {})
    losses = {key: digest.merit(clean[key] - scores[key], metric) for key in scores if key in clean}
    rows: list[list[Value]] = [
        [label, *(cell(found[label], metric.unit) for found in (clean, scores, losses))]
        for label in sorted(losses, key=lambda label: -losses[label])[:MOST_IN_CONDITION]
        if losses[label] > 0
    ]
    columns = ["Classes that suffer most", f"Clean {metric.title}", "Here", "Loss"]
    return [Table(columns, rows)] if rows else []
