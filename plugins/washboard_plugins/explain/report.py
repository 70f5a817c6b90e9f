"""The report of `explain`."""

import washboard as wb
from washboard.reports.page import (
    Chart,
    Charts,
    Figure,
    Figures,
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
    figure,
    headline_term,
    notices,
    perturbation_terms,
    scope,
    show_parts,
    with_interval,
)
from washboard_plugins.explain.views import Explanation, Hidden, ModelView


def explain_page(result: Explanation, suite: wb.Suite) -> str:
    saliency = Text(
        "Bright marks what the model's own answer depends on most, whether that answer is right or "
        "wrong. Each map is scaled to its own peak. Beside the clean frame are the conditions that "
        f"hurt {result.models[0].name} most."
    )
    tsne = Text(
        "t-SNE lays the layer's values out flat, so that images which the layer finds alike lie "
        "close. Each point is a sample under one condition; click a name to pick it out. Where the "
        "colours part, the perturbation moves the layer more than the scene does. Distances "
        "between clusters mean little."
    )
    recognised = "How often a linear classifier names that condition from the hidden layer alone."
    terms = [headline_term(result), Terms({"Recognised": recognised}), perturbation_terms(suite)]
    charts = [_embedding(view.name, view.hidden) for view in result.models if view.hidden]
    embeddings: list[Part] = [tsne, Charts(charts, large=True)] if charts else []
    sections = [
        Section("Saliency", [*_warnings(result), *notices(result), saliency, *_maps(result)]),
        Section("Hidden layer", [*_separability(result), *embeddings]),
        Section("Conditions", [_table(result), *terms]),
    ]
    names = " and ".join(view.name for view in result.models)
    return page(f"Explanation of {names}", sections, scope(result))


def show_explanation(result: Explanation) -> None:
    show_parts(result, [_table(result), *_separability(result), *_warnings(result)])


def _warnings(result: Explanation) -> list[Notice]:
    found = [
        Notice(f"{view.name}: {finding}")
        for view in result.models[1:]
        for finding in digest.warnings(view.clean)
    ]
    used = result.clean.samples
    if used < result.available:
        found.append(Notice(f"{used:,} of {result.available:,} samples were used, spread evenly."))
    return found


def _maps(result: Explanation) -> list[Figures]:
    first, rows = result.models[0], []
    for sample in dict.fromkeys(drawn.sample for drawn in first.maps):
        for view in result.models:
            maps = [drawn for drawn in view.maps if drawn.sample == sample]
            frames = [figure(drawn.frame, drawn.condition, drawn.caption) for drawn in maps]
            overlays = [
                Figure(
                    drawn.overlay, drawn.method + ("" if drawn.heat.any() else ": no part matters")
                )
                for drawn in maps
            ]
            key = {name: colour for drawn in maps for name, colour in drawn.key.items()}
            rows += [Figures(frames, f"{view.name}, sample {sample}", key), Figures(overlays)]
    return rows


def _separability(result: Explanation) -> list[Part]:
    def sentence(view: ModelView) -> Text:
        hidden = view.hidden
        if hidden is None:
            return Text(
                f"{view.name} shows no hidden layer, so no t-SNE: that needs a plain torch module."
            )
        return Text(
            f"{view.name}: from {hidden.layer} ({counted(hidden.width, 'feature')}), a linear "
            f"classifier names the condition of {with_interval(hidden.separability, '%', '%')} "
            f"of unseen samples. Chance is {number(100 / len(view.points), '%')}%."
        )

    return [sentence(view) for view in result.models]


def _embedding(name: str, hidden: Hidden) -> Chart:
    series = []
    for condition, places in hidden.embedding.items():
        x, y = zip(*places, strict=True)
        series.append(Series(condition, x, y, style="points", labels=[condition] * len(x)))
    return Chart(f"{name}: t-SNE of {hidden.layer}", "", "", series)


def _table(result: Explanation) -> Table:
    metric, points = result.metric, result.models[0].points
    clean, *others = points
    names = [clean, *sorted(others, key=lambda name: -points[name].harm)]
    rows: list[list[Value]] = [[name] for name in names]
    columns = ["Condition"]
    for view in result.models:
        owner = f"{view.name}: " if len(result.models) > 1 else ""
        columns += [owner + digest.heading(metric), *(["Recognised (%)"] if view.hidden else [])]
        for name, row in zip(names, rows, strict=True):
            row.append(cell(view.points[name].score, metric.unit))
            if view.hidden:
                row.append(cell(view.hidden.recognised[name], "%"))
    return Table(columns, rows)
