"""`failures.html`, `failures.csv`, and the same frames in the console."""

from rich.console import Console

from washboard import CLEAN, tools
from washboard.reports.page import (
    Notice,
    Part,
    Section,
    Table,
    Terms,
    Value,
    as_csv,
    cell,
    counted,
    digest,
    page,
    show_line,
    show_path,
    show_table,
)
from washboard_plugins.reports._opening import metric_terms
from washboard_plugins.reports._pictures import scored_by, side_by_side, where
from washboard_plugins.reports._run_page.settings import setting
from washboard_plugins.reports.failures._finding import WorstFrames

PAGE, TABLE = "failures.html", "failures.csv"
_COLUMNS = ("sample", "score", "clean", "baseline", "condition", "metric", "class", "slice")
_ORDERS = {
    "score": "by their own {}",
    "clean": "by the {} that they lose against their clean image",
    "baseline": "by the {} that they lose against the baseline",
}


def write_files(found: WorstFrames) -> None:
    focus = found.focus
    shared = [focus.condition, focus.metric, focus.class_name, focus.slice]
    rows = [
        [frame.sample, frame.score, frame.clean, frame.baseline, *shared] for frame in found.frames
    ]
    tools.write_file(found.folder / TABLE, as_csv(_COLUMNS, rows))
    tools.write_file(found.folder / PAGE, failures_page(found))


def failures_page(found: WorstFrames) -> str:
    results, focus = found.results, found.focus
    metric = results.metrics[focus.metric]
    terms = {
        focus.condition: setting(results.conditions[focus.condition]),
        metric.title: metric_terms(results)[metric.title],
    }
    parts: list[Part] = [Terms(terms), *map(Notice, _warnings(found))]
    for place, picture in enumerate(found.pictures, 1):
        title = f"{place}. {picture.sample}"
        parts.append(
            side_by_side(picture, scored_by(focus, metric), title, focus.condition, large=True)
        )
    sections = [Section("", parts), Section("Their scores", [_table(found)])]
    return page(f"Worst frames of {results.name}", sections, _scope(found))


def show_frames(found: WorstFrames) -> None:
    console = Console()
    show_line(console, _scope(found), "bold")
    show_table(console, _table(found))
    for warning in _warnings(found):
        show_line(console, warning, "yellow")
    show_path(console, "Pictures", found.folder / PAGE)
    show_path(console, "Table", found.folder / TABLE)


def _scope(found: WorstFrames) -> str:
    focus = found.focus
    if not found.frames:
        than = "its clean image" if focus.order == "clean" else "the baseline"
        return f"No frame {where(focus)} is worse than {than}."
    order = _ORDERS[focus.order].format(scored_by(focus, found.results.metrics[focus.metric]).title)
    frames = counted(found.ranked, "frame") + ("" if focus.order == "score" else " that got worse")
    return f"The worst {len(found.frames):,} of {frames} {where(focus)}, {order}."


def _warnings(found: WorstFrames) -> list[str]:
    warnings = []
    differing = [picture.sample for picture in found.pictures if not picture.as_recorded]
    if differing:
        warnings.append(
            f"The model did not repeat its recorded answer on {tools.abridge(differing, 4)}. Those "
            "pictures show its answer now; the scores and the order are the run's."
        )
    if len(found.pictures) < len(found.frames):
        warnings.append(f"The first {len(found.pictures)} are drawn; {TABLE} holds them all.")
    return warnings


def _table(found: WorstFrames) -> Table:
    metric = scored_by(found.focus, found.results.metrics[found.focus.metric])
    columns = {digest.heading(metric): [frame.score for frame in found.frames]}
    if found.focus.condition != CLEAN:
        columns["When clean"] = [frame.clean for frame in found.frames]
    if digest.compared(found.results):
        columns["Baseline"] = [frame.baseline for frame in found.frames]
    rows: list[list[Value]] = [
        [frame.sample, *(cell(score, metric.unit) for score in scores)]
        for frame, *scores in zip(found.frames, *columns.values(), strict=True)
    ]
    return Table(["Sample", *columns], rows, fold=20)
