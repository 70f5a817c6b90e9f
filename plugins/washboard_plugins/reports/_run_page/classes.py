"""Which classes suffer most. They are ranked by what they surely lose, so a rare one cannot lead."""

import math
from collections.abc import Mapping
from dataclasses import replace

import washboard as wb
from washboard.reports.page import Cell, Part, Table, Text, Value, cell, counted, digest
from washboard.results import ClassResult, ConditionResult, MetricInfo

MOST_CLASSES, MOST_IN_CONDITION = 300, 5


def class_parts(results: wb.Results) -> list[Part]:
    """Each class's clean score, its mean under the conditions, and its worst condition."""
    name = results.class_metric
    if name is None:
        return list(_bare_tables(results))
    metric, clean = results.metrics[name], results.conditions[wb.CLEAN].classes
    perturbed, ranked = bool(results.classes), results.classes or clean
    rows: list[list[Value]] = []
    for label, result in list(ranked.items())[:MOST_CLASSES]:
        row: list[Value] = [label, _count(result)]
        row.append(cell(clean[label].scores[name], metric.unit) if label in clean else "")
        if perturbed:
            row += [cell(result.scores[name], metric.unit), _loss(result, metric)]
        row += digest.change_cells(results, result, name)
        if perturbed:
            row.append(_worst_condition(results, name, label))
        rows.append(row)
    columns = ["Class", "Labelled", "Clean"]
    columns += ["Perturbed", "Loss"] if perturbed else []
    columns += ["From baseline"] if digest.compared(results) else []
    columns += ["Worst condition"] if perturbed else []
    caption = f"{digest.heading(metric)} by class."
    if perturbed:
        caption += (
            " Perturbed is the mean over the conditions, and the loss is against clean. First come "
            "the classes whose loss is surely largest, by the low end of its interval."
        )
    if len(ranked) > MOST_CLASSES:
        caption += f" These are {MOST_CLASSES} of {len(ranked):,}; breakdown.csv holds them all."
    return [Text(caption), Table(columns, rows, fold=10)]


def classes_under(results: wb.Results, result: ConditionResult) -> list[Table]:
    """The classes that surely lose most in one condition."""
    name = results.class_metric
    if name is None:
        return []
    metric, classes = results.metrics[name], result.classes
    losses = {label: (scored.loss or digest.NONE).value or 0 for label, scored in classes.items()}
    losing = [label for label, loss in losses.items() if loss > 0]
    losing.sort(key=lambda label: (-_sure_loss(classes[label]), -classes[label].count))
    rows: list[list[Value]] = [
        [
            label,
            _count(classes[label]),
            cell(classes[label].scores[name], metric.unit),
            _loss(classes[label], metric),
            *digest.change_cells(results, classes[label], name),
        ]
        for label in losing[:MOST_IN_CONDITION]
    ]
    columns = ["Classes that suffer most", "Labelled", metric.title, "Loss from clean"]
    columns += ["From baseline"] if digest.compared(results) else []
    return [Table(columns, rows)] if rows else []


def _sure_loss(result: ClassResult) -> float:
    return -math.inf if result.loss is None or result.loss.low is None else result.loss.low


def _loss(result: ClassResult, metric: MetricInfo) -> Cell:
    return cell(result.loss, metric.unit, tone="bad" if _sure_loss(result) > 0 else "")


def _count(result: ClassResult) -> Cell:
    note = "" if result.count == result.samples else f"in {counted(result.samples, 'image')}"
    return replace(cell(result.count), note=note)


def _worst_condition(results: wb.Results, name: str, label: str) -> Cell:
    scores = {
        condition: result.per_class[name][label]
        for condition, result in results.conditions.items()
        if condition != wb.CLEAN and label in result.per_class.get(name, {})
    }
    return digest.worst_of(scores, results.metrics[name])


def _bare_tables(results: wb.Results) -> list[Table]:
    """Tables for the metrics that give each class a score, but no count or interval."""
    tables = []
    for name, metric in results.metrics.items():
        clean: Mapping[str, float] = results.conditions[wb.CLEAN].per_class.get(name, {})
        rows: list[list[Value]] = [
            [label, cell(score, metric.unit), _worst_condition(results, name, label)]
            for label, score in list(clean.items())[:MOST_CLASSES]
        ]
        if rows:
            caption = f"{digest.heading(metric)} by class."
            tables.append(Table(["Class", "Clean", "Worst condition"], rows, caption, fold=10))
    return tables
