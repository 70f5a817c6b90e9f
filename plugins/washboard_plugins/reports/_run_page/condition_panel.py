"""What a click on a condition shows: its scores, its slices, its classes and its pictures."""

from collections import defaultdict

from washboard import CLEAN
from washboard.reports.page import (
    Closeup,
    Gallery,
    Notice,
    Part,
    Section,
    Table,
    Text,
    Value,
    counted,
    digest,
)
from washboard.results import ConditionResult, Results
from washboard_plugins.reports._pictures import scored_by, side_by_side, where
from washboard_plugins.reports._run_page.classes import classes_under
from washboard_plugins.reports._run_page.settings import setting
from washboard_plugins.reports._run_page.slices import slices_under

MOST_NOTICES = 4


def condition_panels(results: Results, gallery: Gallery) -> dict[str, Section]:
    notices: dict[str, list[Notice]] = defaultdict(list)
    for gate in digest.open_gates(results):
        if not gate.is_scenario:
            notices[gate.target].append(Notice(f"Gate {gate.status}. {digest.finding(gate)}"))
    panels = {}
    for name, result in results.conditions.items():
        parts: list[Part] = [Text(setting(result)), *notices[name][:MOST_NOTICES]]
        if result.invalid:
            parts.append(Notice(f"Not finite: {counted(result.invalid, 'prediction')}."))
        parts.append(_scores(results, result))
        for closeup in gallery.closeups:
            if closeup.focus.condition == name:
                parts += closeup_parts(results, closeup)
        parts += [*slices_under(results, result), *classes_under(results, result)]
        panels[name] = Section(name, [*parts, *_pictures(results, gallery, name)])
    return panels


def closeup_parts(results: Results, closeup: Closeup) -> list[Part]:
    focus = closeup.focus
    metric = scored_by(focus, results.metrics[focus.metric])
    what = "Worse than the baseline" if focus.order == "baseline" else "Worst"
    return [
        side_by_side(picture, metric, f"{what} {where(focus)}: {picture.sample}", focus.condition)
        for picture in closeup.pictures
    ]


def _scores(results: Results, result: ConditionResult) -> Table:
    rows: list[list[Value]] = [
        [
            digest.heading(metric),
            *digest.score_cells(results, result, name),
            digest.counted_in(result, name),
        ]
        for name, metric in results.metrics.items()
    ]
    caption = ""
    if digest.compared(results) and result.compared != result.samples:
        shared = counted(result.compared, "sample")
        caption = f"The baseline's score and the change rest on the {shared} that both runs have."
    return Table(["Metric", *digest.score_columns(results, "Score"), "Samples"], rows, caption)


def _pictures(results: Results, gallery: Gallery, name: str) -> list[Part]:
    kept = gallery.conditions.get(name)
    if kept is None:
        return [Text("No pictures were kept for this condition.")]
    worst = "Lowest score" if name == CLEAN else "Lost most against clean"
    titled = [(worst, picture) for picture in kept.worst]
    if kept.example not in kept.worst:
        titled.append(("An example", kept.example))
    metric = results.metrics[results.headline]
    clean = {} if name == CLEAN else gallery.clean
    return [
        side_by_side(picture, metric, f"{title}: {picture.sample}", name, clean.get(picture.sample))
        for title, picture in titled
    ]
