"""What a click on a condition shows: its scores, its classes and its pictures."""

from washboard.api.audit import CLEAN
from washboard.gallery import Gallery, Picture
from washboard.reports import digest
from washboard.reports.classes import classes_under
from washboard.reports.page import Figure, Figures, Notice, Part, Section, Table, Text, Value
from washboard.reports.text import counted, with_unit
from washboard.scoring.results import ConditionResult, Results


def condition_panels(results: Results, gallery: Gallery) -> dict[str, Section]:
    notices: dict[str, list[Notice]] = {name: [] for name in results.conditions}
    for gate in digest.open_gates(results):
        if not gate.is_scenario:
            notices[gate.target].append(Notice(f"Gate {gate.status}. {gate.message}"))
    return {
        name: Section(
            name,
            [
                *_setting(result),
                *notices[name],
                _scores(results, result),
                *_pictures(results, gallery, name),
                *classes_under(results, result),
            ],
        )
        for name, result in results.conditions.items()
    }


def _setting(result: ConditionResult) -> list[Part]:
    info = result.condition
    words = [f"level {info.level}"] if info.level else []
    words += digest.measured(result)
    if info.id != CLEAN and not result.measures and info.strength != info.level:
        words.append(f"{info.unit or 'strength'} {info.strength:g}")
    parts: list[Part] = [Text(" · ".join(words))] if words else []
    if result.invalid:
        parts.append(Notice(f"Not finite: {counted(result.invalid, 'prediction')}."))
    return parts


def _scores(results: Results, result: ConditionResult) -> Table:
    rows: list[list[Value]] = [
        [digest.heading(metric), *digest.score_cells(results, result, name)]
        for name, metric in results.metrics.items()
    ]
    return Table(["Metric", *digest.score_columns(results, "Score")], rows)


def _pictures(results: Results, gallery: Gallery, name: str) -> list[Part]:
    if (kept := gallery.conditions.get(name)) is None:
        return [Text("No pictures were kept for this condition.")]
    titled = [(f"Worst sample {rank}", picture) for rank, picture in enumerate(kept.worst, 1)]
    if kept.example not in kept.worst:
        titled.insert(0, ("Example", kept.example))
    return [
        Figures(_side_by_side(results, gallery, name, picture), f"{title}: {picture.sample}")
        for title, picture in titled
    ]


def _side_by_side(results: Results, gallery: Gallery, name: str, picture: Picture) -> list[Figure]:
    """The clean sample, the same under the condition, and then any magnified change."""
    metric = results.metrics[results.headline]

    def figure(title: str, shown: Picture) -> Figure:
        score = f"{metric.title} {with_unit(shown.score, metric.unit)}"
        told = metric.title.casefold() in shown.caption.casefold().split()
        words = [title, shown.caption, "" if told or shown.score is None else score]
        return Figure(shown.image, " · ".join(filter(None, words)))

    figures = [figure(name, picture)]
    if name != CLEAN and (clean := gallery.clean.get(picture.sample)):
        figures.insert(0, figure(CLEAN, clean))
    if picture.change:
        times = f" {picture.magnification:.3g} times" if picture.magnification else ""
        figures.append(Figure(picture.change, f"the change, magnified{times}"))
    return figures
