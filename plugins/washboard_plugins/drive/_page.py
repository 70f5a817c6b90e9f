"""The page of a drive: offline accuracy against interventions, the paths, and a clip."""

import washboard as wb
from washboard.reports.page import (
    Chart,
    Charts,
    Figure,
    Figures,
    Part,
    Rule,
    Section,
    Series,
    Table,
    Text,
    Value,
    cell,
    counted,
    digest,
    page,
)
from washboard_plugins.drive._pictures import Clip, DrivenPath, Pictures
from washboard_plugins.drive.metrics import Interventions, OfflineAccuracy


def drive_page(results: wb.Results) -> str:
    pictures = Pictures.of(results.folder) if results.folder else Pictures()
    sections = [
        Section("Scores", [*_offline_against_driving(results), _scores(results)]),
        Section("The worst episode", _clip(pictures.clip)),
        Section("Paths", _paths(pictures.paths)),
        Section("What this drive cannot show", [Text(caveat) for caveat in pictures.caveats]),
    ]
    description = (
        f"{counted(results.samples, 'episode')} under {counted(len(results.conditions), 'condition')}. "
        "The gates and any baseline are in report.html."
    )
    return page(f"{results.name}: driving", [part for part in sections if part.parts], description)


def _scores(results: wb.Results) -> Table:
    rows: list[list[Value]] = [
        [name, *(cell(result.scores[key], metric.unit) for key, metric in results.metrics.items())]
        for name, result in results.conditions.items()
    ]
    titles = ["Condition", *map(digest.heading, results.metrics.values())]
    return Table(titles, rows, "Small figures are 95% intervals over the episodes.", fold=12)


def _offline_against_driving(results: wb.Results) -> list[Part]:
    axes = OfflineAccuracy.name, Interventions.name
    if not results.metrics.keys() >= set(axes):
        return [Text(f"To see one against the other, list {' and '.join(axes)} under `metrics`.")]
    series = []
    groups = {name: scenario.conditions for name, scenario in results.scenarios.items()}
    for group, members in {wb.CLEAN: [wb.CLEAN], **groups}.items():
        points = [(name, *(results.score(name, axis) for axis in axes)) for name in members]
        known = [point for point in points if None not in point]
        if known:
            names, offline, rates = zip(*known, strict=True)
            series.append(Series(group, offline, rates, style="points", labels=names))
    told = "Each point is a condition. One that is high and far right does harm that MA misses."
    chart = Chart(
        "Offline MA against interventions", "Offline MA, %", "Interventions per km", series
    )
    return [Text(told), chart] if series else []


def _clip(clip: Clip | None) -> list[Part]:
    if clip is None:
        return [
            Text("The clip needs the model. Run `washboard drive` into this folder to film it.")
        ]
    end = "its first intervention" if clip.ends_in_intervention else "its widest point"
    caption = (
        f"What the model saw in the episode {clip.path.episode} under {clip.condition}, up to {end}. "
        "The bar shows the car's place between the limits of its lane."
    )
    return [Figures([Figure(clip.image, caption)])]


def _paths(paths: dict[str, DrivenPath]) -> list[Part]:
    charts = [
        Chart(
            f"{name}: {counted(path.interventions, 'intervention')} in the episode {path.episode}",
            "Distance, m",
            "Right of the middle, m",
            [Series("path", path.distances, path.offsets, style="curve")],
            [Rule("lane", path.half_width), Rule("lane", -path.half_width)],
            y_range=(-1.4 * path.half_width, 1.4 * path.half_width),
        )
        for name, path in paths.items()
    ]
    told = "Each condition's worst episode. Beyond a dotted line, a person takes over."
    return [Text(told), Charts(charts)] if charts else []
