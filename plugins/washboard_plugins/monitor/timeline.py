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

_MOST_ON_THE_PAGE, _MOST_ON_THE_CONSOLE = 1000, 5
_OUTSIDE_MARK = 2  # The marks of frames outside the calibration run along the foot of the chart.


def timeline_page(timeline: Timeline) -> str:
    terms = Terms(metric_term(timeline.metric))
    sections = [Section("", [*map(Notice, _flags(timeline)), _chart(timeline), terms])]
    flagged = _flagged(timeline, _MOST_ON_THE_PAGE)
    if flagged.rows:
        sections.append(Section("Flagged frames, lowest first", [flagged]))
    return page(f"Monitor on {timeline.name}", sections, _timeline_scope(timeline))


def show_timeline(timeline: Timeline) -> None:
    flagged = _flagged(timeline, _MOST_ON_THE_CONSOLE)
    tables = [flagged] if flagged.rows else []
    show_summary(_timeline_scope(timeline), tables, _flags(timeline), timeline.folder)
    show_path(Console(), "Table", timeline.folder / "predictions.csv")


def timeline_csv(timeline: Timeline) -> str:
    signals = next(iter(timeline.readings.values())).signals
    flags = ("below_threshold", "outside_calibration", "outside_signals")
    header = ("frame", f"predicted_{timeline.metric.lower()}", "low", "high", *flags, *signals)
    rows = []
    for frame, reading in timeline.readings.items():
        scores = reading.score, reading.low, reading.high
        raised = reading.below_threshold, bool(reading.outside), " ".join(reading.outside)
        rows.append((frame, *scores, *raised, *reading.signals.values()))
    return as_csv(header, rows)


def _chart(timeline: Timeline) -> Chart:
    ids, readings = list(timeline.readings), list(timeline.readings.values())
    scores = [reading.score for reading in readings]
    low, high = [reading.low for reading in readings], [reading.high for reading in readings]
    labels = [f"{frame}: {number(score, '%')}" for frame, score in zip(ids, scores, strict=True)]
    series = [Series(PREDICTED, range(len(ids)), scores, low, high, "curve", labels)]
    below = {at: reading.score for at, reading in enumerate(readings) if reading.below_threshold}
    outside = {at: _OUTSIDE_MARK for at, reading in enumerate(readings) if reading.outside}
    for name, marks in (("below the threshold", below), ("outside the calibration", outside)):
        if marks:
            frames = [ids[at] for at in marks]
            series.append(Series(name, [*marks], [*marks.values()], style="points", labels=frames))
    threshold = Rule(f"threshold of {timeline.threshold:g}", timeline.threshold)
    title = f"Predicted {timeline.metric}"
    return Chart(title, "frame", timeline.metric, series, [threshold], y_range=(0, 100))


def _timeline_scope(timeline: Timeline) -> str:
    known = [reading.score for reading in timeline.readings.values() if np.isfinite(reading.score)]
    mean = number(float(np.mean(known)) if known else None, "%")
    frames = counted(len(timeline.readings), "frame")
    return f"{frames}. The {timeline.predictor} predictor's mean {timeline.metric} is {mean}."


def _flags(timeline: Timeline) -> list[str]:
    notes, readings = [], timeline.readings.values()
    below = sum(reading.below_threshold for reading in readings)
    outside = sum(bool(reading.outside) for reading in readings)
    if below:
        notes.append(f"Below the threshold of {timeline.threshold:g}: {counted(below, 'frame')}.")
    if outside:
        notes.append(
            f"Outside what was calibrated, so not to be trusted: {counted(outside, 'frame')}."
        )
    return notes


def _flagged(timeline: Timeline, most: int) -> Table:
    flagged = [
        (frame, reading)
        for frame, reading in timeline.readings.items()
        if reading.below_threshold or reading.outside
    ]
    flagged.sort(key=lambda pair: np.nan_to_num(pair[1].score))
    rows: list[list[Value]] = []
    for frame, reading in flagged[:most]:
        interval = f"{number(reading.low, '%')} to {number(reading.high, '%')}"
        score = Cell(
            number(reading.score, "%"),
            interval,
            "bad" if reading.below_threshold else "",
            numeric=True,
        )
        rows.append([frame, score, ", ".join(map(in_words, reading.outside))])
    caption = f"The lowest {most:,} of {len(flagged):,}." if len(flagged) > most else ""
    return Table(["Frame", f"Predicted {timeline.metric}", "Outside in"], rows, caption, fold=20)
