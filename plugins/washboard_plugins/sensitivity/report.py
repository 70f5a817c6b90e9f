"""The report of `sensitivity`."""

from collections.abc import Sequence

import washboard as wb
from washboard.reports.page import (
    Cell,
    Chart,
    Charts,
    Notice,
    Part,
    Section,
    Series,
    Table,
    Terms,
    Text,
    Value,
    cell,
    counted,
    digest,
    number,
    page,
)
from washboard_plugins.analyses.pages import (
    banded,
    drop_title,
    headline_term,
    left_out,
    log_ticks,
    notices,
    perturbation_terms,
    scope,
    show_parts,
    strength,
)
from washboard_plugins.sensitivity.command import STRENGTHS
from washboard_plugins.sensitivity.curves import NEAR_FID, Curve, Sensitivity, steepness

LEVELS = "levels.yaml"
_TERMS = {
    "FID": "Fréchet Inception distance: how far the perturbed images, as a set, lie from the clean "
    "ones in an image network's features. At 0 the network cannot tell them apart.",
    "Slope": "How much of the score each unit of FID costs. The steeper it is, the more the model "
    "suffers from a change that leaves the images looking alike.",
    f"Below FID {NEAR_FID}": "The slope over the milder strengths alone.",
}


def sensitivity_page(result: Sensitivity, suite: wb.Suite) -> str:
    rule = "in score" if result.score_only else "in score and FID together"
    sections = [
        Section(
            "Ranking",
            [
                *notices(result),
                *_summary(result, kept=True),
                headline_term(result),
                Terms(_TERMS),
                perturbation_terms(suite),
            ],
        ),
        Section(
            "Against distance from the clean images",
            [
                Text(
                    "A steep curve means that a change which barely alters the images costs much. "
                    "L2 is the mean over images of the Euclidean distance, in grey levels."
                ),
                _all_curves(result, "fid", _fid(result)),
                _all_curves(result, "l2", "L2 distance"),
            ],
        ),
        Section(
            "Levels",
            [
                Text(
                    f"Of {STRENGTHS} strengths, these keep the weakest, the strongest, and those "
                    f"that lie furthest apart {rule}. The suite {LEVELS} runs them."
                ),
                Charts([_levels(result, name, curve) for name, curve in result.curves.items()]),
            ],
        ),
        Section("Measurements", [_measurements(result)]),
    ]
    return page(f"Sensitivity of {result.clean.name}", sections, scope(result))


def show_sensitivity(result: Sensitivity) -> None:
    suite = [Text(f"Levels: {result.folder / LEVELS}")] if result.folder else []
    show_parts(result, [*_summary(result, kept=False), *suite])


def _fid(result: Sensitivity) -> str:
    return f"FID ({result.network}, {counted(result.clean.samples, 'sample')})"


def _summary(result: Sensitivity, *, kept: bool) -> list[Part]:
    near = sorted(result.curves, key=lambda name: -steepness(result.curves[name].near_slope))
    rows: list[list[Value]] = [
        [
            name,
            curve.slope,
            curve.near_slope,
            Cell("") if curve.near_slope.value is None else near.index(name) + 1,
            *([", ".join(map(strength, curve.kept)), curve.unit] if kept else []),
        ]
        for name, curve in result.curves.items()
    ]
    columns = ["Perturbation", "Slope", f"Below FID {NEAR_FID}", "Rank there"]
    caption = f"{drop_title(result.metric)} for each unit of {_fid(result)}, steepest first."
    table = Table([*columns, *(["Strengths kept", "Unit"] if kept else [])], rows, caption)
    caveat = Notice(
        "FID depends on its network and sample count: compare these figures with each other. The "
        f"mark of {NEAR_FID} was set for the standard weights."
    )
    return [table, *([] if result.standard else [caveat]), *left_out(result.levels_only)]


def _all_curves(result: Sensitivity, distance: str, title: str) -> Chart:
    def series(name: str, curve: Curve) -> Series:
        x: Sequence[float] = getattr(curve, distance)
        y = [point.drop.value for point in curve.points]
        labels = [
            f"{point.condition}: {distance.upper()} {number(at)}, drop {number(point.drop.value)}"
            for point, at in zip(curve.points, x, strict=True)
        ]
        return Series(name, [0, *x], [0, *y], labels=["clean", *labels])

    curves = [series(name, curve) for name, curve in result.curves.items()]
    return Chart(f"Against {distance.upper()}", title, drop_title(result.metric), curves)


def _levels(result: Sensitivity, name: str, curve: Curve) -> Chart:
    kept = [point for point in curve.points if point.strength in curve.kept]
    strengths = [point.strength for point in curve.points]
    measured = banded("measured", strengths, [point.score for point in curve.points])
    marks = Series("kept", curve.kept, [point.score.value for point in kept], style="points")
    ticks = log_ticks(measured.x, logarithmic=curve.logarithmic)
    title = digest.heading(result.metric)
    return Chart(name, curve.unit, title, [marks, measured], log_x=bool(ticks), x_ticks=ticks)


def _measurements(result: Sensitivity) -> Table:
    rows: list[list[Value]] = [
        [
            point.condition,
            cell(point.score, result.metric.unit),
            fid,
            round(l2),
            "kept" if point.strength in curve.kept else "",
        ]
        for curve in result.curves.values()
        for point, fid, l2 in zip(curve.points, curve.fid, curve.l2, strict=True)
    ]
    columns = ["Condition", digest.heading(result.metric), _fid(result), "L2", ""]
    return Table(columns, rows, fold=STRENGTHS)
