"""A monitor's readings of a folder or a video: as a page, as CSV and on the console."""

import numpy as np
from rich.console import Console

from washboard.reports.page import (
    Cell,
    Chart,
    Notice,
    Rule,
    Section,
    Series,
    Table,
    Terms,
    Value,
    as_csv,
    counted,
    in_words,
    number,
    page,
    show_path,
)
from washboard_plugins.monitor.live import Timeline
from washboard_plugins.monitor.report import PREDICTED, metric_term, show_summary


def timeline_page(timeline: Timeline) -> str:
    readings, ids = list(timeline.readings.values()), list(timeline.readings)
    score, low, high = (
        [getattr(reading, key) for reading in readings] for key in ("score", "low", "high")
    )
    series = []
    for name, flag in (
        ("below the threshold", "below_threshold"),
        ("outside the calibration", "outside"),
    ):
        at = [index for index, reading in enumerate(readings) if getattr(reading, flag)]
        heights = [score[index] if flag == "below_threshold" else 2 for index in at]
        series.append(
            Series(name, at, heights, style="points", labels=[ids[index] for index in at])
        )
    labels = [f"{frame}: {number(value, '%')}" for frame, value in zip(ids, score, strict=True)]
    series.insert(0, Series(PREDICTED, range(len(ids)), score, low, high, "curve", labels))
    chart = Chart(
        f"Predicted {timeline.metric}",
        "frame",
        timeline.metric,
        [line for line in series if line.x],
        [Rule(f"threshold of {timeline.threshold:g}", timeline.threshold)],
        y_range=(0, 100),
    )
    sections = [
        Section("", [*map(Notice, _flags(timeline)), chart, Terms(metric_term(timeline.metric))])
    ]
    if (flagged := _flagged(timeline, 1000)).rows:
        sections.append(Section("Flagged frames, lowest first", [flagged]))
    return page(f"Monitor on {timeline.name}", sections, _timeline_scope(timeline))


def show_timeline(timeline: Timeline) -> None:
    tables = [table for table in [_flagged(timeline, 5)] if table.rows]
    show_summary(_timeline_scope(timeline), tables, _flags(timeline), timeline.folder)
    show_path(Console(), "Table", timeline.folder / "predictions.csv")


def timeline_csv(timeline: Timeline) -> str:
    signals = next(iter(timeline.readings.values())).signals
    flags = ("below_threshold", "outside_calibration", "outside_signals")
    rows = (
        (
            frame,
            x.score,
            x.low,
            x.high,
            x.below_threshold,
            bool(x.outside),
            " ".join(x.outside),
            *x.signals.values(),
        )
        for frame, x in timeline.readings.items()
    )
    return as_csv(
        ("frame", f"predicted_{timeline.metric.lower()}", "low", "high", *flags, *signals), rows
    )


def _timeline_scope(timeline: Timeline) -> str:
    known = [reading.score for reading in timeline.readings.values() if np.isfinite(reading.score)]
    mean = number(float(np.mean(known)) if known else None, "%")
    frames = counted(len(timeline.readings), "frame")
    return f"{frames}. The {timeline.predictor} predictor's mean {timeline.metric} is {mean}."


def _flags(timeline: Timeline) -> list[str]:
    notes, readings = [], timeline.readings.values()
    if below := sum(reading.below_threshold for reading in readings):
        notes.append(f"Below the threshold of {timeline.threshold:g}: {counted(below, 'frame')}.")
    if outside := sum(bool(reading.outside) for reading in readings):
        notes.append(
            f"Outside what was calibrated, so not to be trusted: {counted(outside, 'frame')}."
        )
    return notes


def _flagged(timeline: Timeline, most: int) -> Table:
    flagged = [
        pair for pair in timeline.readings.items() if pair[1].below_threshold or pair[1].outside
    ]
    rows: list[list[Value]] = [
        [
            frame,
            Cell(
                number(reading.score, "%"),
                f"{number(reading.low, '%')} to {number(reading.high, '%')}",
                "bad" if reading.below_threshold else "",
                numeric=True,
            ),
            ", ".join(map(in_words, reading.outside)),
        ]
        for frame, reading in sorted(flagged, key=lambda pair: np.nan_to_num(pair[1].score))[:most]
    ]
    caption = f"The lowest {most:,} of {len(flagged):,}." if len(flagged) > most else ""
    return Table(["Frame", f"Predicted {timeline.metric}", "Outside in"], rows, caption, fold=20)
