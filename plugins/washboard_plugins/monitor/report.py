"""A monitor's calibration and evaluation: as pages, as CSV and on the console."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console

import washboard as wb
from washboard import tools
from washboard.reports.page import (
    Cell,
    Chart,
    Notice,
    Part,
    Section,
    Series,
    Table,
    Terms,
    Text,
    Value,
    as_csv,
    cell,
    counted,
    in_words,
    number,
    page,
    prose,
    show_line,
    show_path,
    show_table,
)
from washboard_plugins.monitor.accuracy import FAILED, Accuracy
from washboard_plugins.monitor.calibration import COVERAGE, FittedPredictor
from washboard_plugins.monitor.evaluation import Assessment, Evaluation
from washboard_plugins.monitor.saved import SavedMonitor
from washboard_plugins.monitor.trials import Trials, by_name

_MOST_POINTS_IN_A_SERIES = 1500
_MOST_SERIES = 7
PREDICTED = f"predicted, with its {COVERAGE:.0%} interval"
_FIGURES = ("Pearson", "MAE", "RMSE", "Bias")
_CONSOLE_COLUMNS = (*_FIGURES, "Guessing the mean", "Coverage %")
_COLUMNS = (*_CONSOLE_COLUMNS, "Interval width", "Outside %", "Covered or outside %")
_LEGEND = (
    "Guessing the mean is the MAE of always answering with the true mean of the row's frames. "
    f"Coverage should be {COVERAGE:.0%}."
)
_TERMS = {
    "Pearson": "The correlation of predicted and true scores. At 1 they rise and fall together.",
    "MAE": "The mean absolute error of the predicted score, in points.",
    "RMSE": "The root of its mean squared error, which weighs large errors more.",
    "Bias": "Its mean error. Above 0, the monitor overstates the score.",
}
_FAMILIARITY = {
    "seen": Cell("seen"),
    "similar": Cell("in another form"),
    "unseen": Cell("never", tone="unsure"),
}


def fit_page(
    saved: SavedMonitor,
    fitted: Sequence[FittedPredictor],
    trials: Trials,
    conditions: Mapping[str, Sequence[wb.Condition]],
) -> str:
    calibration = saved.calibration
    terms = Terms(metric_term(calibration.metric) | _TERMS)
    sections = [Section("", [*map(Notice, calibration.findings), _held_out(saved), terms])]
    for each in fitted:
        name = each.predictor.name
        known = calibration.predictors[name]
        groups = by_name(conditions[name])
        if len(groups) > _MOST_SERIES:
            groups = {"calibration frames": list(conditions[name])}
        ranges = Table(
            ["Signal", "From", "To"],
            [[in_words(signal), *ends] for signal, ends in known.ranges.items()],
            "A frame with a signal beyond its range is flagged as outside the calibration.",
        )
        count = counted(len(known.conditions), "condition")
        kinds = dict.fromkeys(kind for seen in known.conditions for kind in seen.perturbations)
        learnt = Text(f"Calibrated on {count}, of {', '.join(kinds)}.")
        chart = _scatter(each, trials, groups, calibration.metric)
        sections.append(Section(f"The {name} predictor", [learnt, chart, ranges]))
    return page(f"Monitor: {calibration.name}", sections, _fit_scope(saved))


def metric_term(title: str) -> dict[str, str]:
    """Explain the predicted score, by the docstring of the installed metric with that title."""
    metrics = [kind for kind in wb.Registry().all(wb.Metric) if title in (kind.title, kind.name)]
    docstring = metrics[0].__doc__ if metrics else ""
    return {title: prose((docstring or "").partition("\n\n")[0])}


def show_fit(saved: SavedMonitor) -> None:
    show_summary(_fit_scope(saved), [_held_out(saved)], saved.calibration.findings, saved.folder)


def _fit_scope(saved: SavedMonitor) -> str:
    calibration = saved.calibration
    return (
        f"The monitor reads {', '.join(calibration.layers)}, and learnt from "
        f"{counted(len(calibration.training_frames), 'frame')}. Calibration had "
        f"{counted(len(calibration.calibration_frames), 'frame')}, whose clean "
        f"{calibration.metric} is {calibration.clean:.1f}."
    )


def _held_out(saved: SavedMonitor) -> Table:
    rows = [
        [name, in_words(held), *_figures(figures)]
        for name, predictor in saved.calibration.predictors.items()
        for held, figures in predictor.held_out.items()
    ]
    caption = "Cross-validated, each predictor on its own calibration conditions."
    return Table(["Predictor", "Held out", *_FIGURES], rows, caption)


def evaluation_page(found: Evaluation) -> str:
    overview = _overview(found, _COLUMNS, _LEGEND)
    terms = Terms(metric_term(found.metric) | _TERMS)
    sections = [Section("", [*map(Notice, _warnings(found)), overview, terms])]
    for name, assessment in found.assessments.items():
        parts: list[Part] = [
            _scatter(found.predictors[name], found.trials, by_name(found.benchmark), found.metric),
            Table(
                ["Perturbation", *_COLUMNS],
                [[kind, *_row(row)] for kind, row in assessment.perturbations.items()],
            ),
            Text(_failures(assessment, found.metric)),
            Text(_never_saw(assessment)),
            Table(
                ["The suite's own", "In calibration", f"True {found.metric}", *_COLUMNS],
                [
                    [key, _FAMILIARITY[row.calibration], cell(row.true_mean, "%"), *_row(row)]
                    for key, row in assessment.conditions.items()
                ],
                "Within one condition, Pearson shows whether the monitor can rank frames.",
                fold=25,
            ),
        ]
        sections.append(Section(f"The {name} predictor", parts))
    return page(f"Monitor on {found.name}", sections, _evaluation_scope(found))


def show_evaluation(found: Evaluation) -> None:
    notes = [*_warnings(found), _never_saw(found.default)]
    scope = f"{_evaluation_scope(found)} {_failures(found.default, found.metric)}"
    show_summary(scope, [_overview(found, _CONSOLE_COLUMNS)], notes, found.folder)


def trials_csv(found: Evaluation) -> str:
    columns: dict[str, Any] = {name: found.trials[name] for name in ("sample", "condition")}
    columns["true"] = found.trials["score"]
    for name, fitted in found.predictors.items():
        estimates = fitted.estimate(found.trials.signals(fitted.predictor))
        columns |= {
            name: estimates.score,
            f"{name}.low": estimates.low,
            f"{name}.high": estimates.high,
        }
        columns[f"{name}.outside"] = [" ".join(names) for names in estimates.outside]
    columns |= {name: column for name, column in found.trials.columns.items() if "." in name}
    return as_csv(columns, zip(*columns.values(), strict=True))


def _evaluation_scope(found: Evaluation) -> str:
    return (
        f"Predicted against true {found.metric} on {counted(found.samples, 'frame')}. The benchmark "
        f"is {counted(len(found.benchmark), 'condition')}: {', '.join(by_name(found.benchmark))}."
    )


def _overview(found: Evaluation, columns: Sequence[str], caption: str = "") -> Table:
    rows = []
    for name, assessment in found.assessments.items():
        rows.append([name, "benchmark", *_row(assessment, assessment.intervals)[: len(columns)]])
        if assessment.unseen_together:
            rows.append([name, "unseen", *_row(assessment.unseen_together)[: len(columns)]])
    return Table(["Predictor", "Conditions", *columns], rows, caption)


def _warnings(found: Evaluation) -> list[str]:
    notes = []
    for name, assessment in found.assessments.items():
        faults = []
        if assessment.mae >= assessment.guessing_mae:
            faults.append(
                f"is no better than guessing the mean (its bias is {assessment.bias:+.1f})"
            )
        if assessment.coverage < 100 * COVERAGE - 10:
            faults.append(
                f"has intervals that hold only {assessment.coverage:.0f}% of the true scores"
            )
        if assessment.unpredicted:
            faults.append(
                f"had no finite signals on {counted(assessment.unpredicted, 'frame')}, which count as 0"
            )
        if faults:
            notes.append(f"On the benchmark, the {name} predictor {', and '.join(faults)}.")
    return notes


def _failures(assessment: Assessment, metric: str) -> str:
    failures = assessment.failures
    if failures is None:
        return f"No frame had a true {metric} under {FAILED}."
    return (
        f"On the {counted(failures.frames, 'frame')} with a true {metric} under {FAILED}, the "
        f"{assessment.predictor} predictor said {failures.mean_score:.1f} on average and "
        f"{failures.highest_score:.1f} at most, and {failures.below_threshold:.0f}% were below "
        "the threshold."
    )


def _never_saw(assessment: Assessment) -> str:
    if not assessment.unseen:
        return "The suite has no perturbation that calibration never saw. Add some to test that."
    return f"Calibration never saw {tools.abridge(assessment.unseen)}."


def _figures(figures: Mapping[str, Any], intervals: Mapping[str, Any] | None = None) -> list[Value]:
    def shown(key: str, value: float | None) -> str:
        if key == "pearson" and value is not None:
            return f"{value:z.3f}"
        return number(value, "%", signed=key == "bias")

    cells: list[Value] = []
    for key in ("pearson", "mae", "rmse", "bias"):
        note = " to ".join(shown(key, end) for end in (intervals or {}).get(key, ()))
        cells.append(Cell(shown(key, figures[key]), note, numeric=True))
    return cells


def _row(accuracy: Accuracy, intervals: Mapping[str, Any] | None = None) -> list[Value]:
    rest = (
        accuracy.guessing_mae,
        accuracy.coverage,
        accuracy.interval_width,
        accuracy.outside,
        accuracy.covered_or_outside,
    )
    return [*_figures(dict(accuracy), intervals), *(cell(value, "%") for value in rest)]


def _scatter(
    fitted: FittedPredictor,
    trials: Trials,
    groups: Mapping[str, Sequence[wb.Condition]],
    metric: str,
) -> Part:
    """Plot the truth against the prediction. A lone signal takes the prediction's place."""
    lone = next(iter(fitted.ranges)) if len(fitted.ranges) == 1 else None
    series = []
    for name, conditions in groups.items():
        part = trials.under(conditions)
        part = part.where(
            np.random.default_rng(0).permutation(len(part))[:_MOST_POINTS_IN_A_SERIES]
        )
        signals = part.signals(fitted.predictor)
        x = signals[lone] if lone else fitted.estimate(signals).score
        labels = [
            f"{sample} under {condition}"
            for sample, condition in zip(part["sample"], part["condition"], strict=True)
        ]
        series.append(
            Series(name, x.tolist(), part["score"].tolist(), style="points", labels=labels)
        )
    every = np.concatenate([points.x for points in series])
    grid = np.linspace(np.nanmin(every), np.nanmax(every), 51)
    curve = fitted.estimate({lone: grid}).score if lone else grid
    low, high = (end.tolist() for end in fitted.interval(curve))
    series.append(Series(PREDICTED, grid.tolist(), curve.tolist(), low, high, "curve"))
    x_title = in_words(lone) if lone else f"predicted {metric}"
    return Chart(
        f"True {metric} against {x_title}", x_title, f"true {metric}", series, y_range=(0, 100)
    )


def show_summary(scope: str, tables: Sequence[Table], notes: Sequence[str], folder: Path) -> None:
    console = Console()
    show_line(console, scope)
    for table in tables:
        console.print()
        show_table(console, table)
    console.print()
    for note in notes:
        show_line(console, f"! {note}", "yellow")
    show_path(console, "Report", folder / "report.html")
