"""The report of `limits`."""

import washboard as wb
from washboard.reports.page import (
    Cell,
    Chart,
    Charts,
    Figures,
    Part,
    Picture,
    Rule,
    Section,
    Series,
    Table,
    Terms,
    Text,
    Value,
    cell,
    counted,
    digest,
    page,
    with_unit,
)
from washboard_plugins.analyses.pages import (
    banded,
    drop_title,
    drop_unit,
    figure,
    headline_term,
    left_out,
    log_ticks,
    notices,
    perturbation_terms,
    scope,
    show_parts,
    strength,
    with_interval,
)
from washboard_plugins.limits.mixtures import Combination
from washboard_plugins.limits.search import STEPS, Limit, Limits

WORST_SUITE = "worst.yaml"
_ROW = 5


def limits_page(result: Limits, suite: wb.Suite) -> str:
    method = Text(
        f"Each range was scanned upwards to the first break, which was then narrowed to "
        f"{100 / STEPS:g}% of the range. A limit's interval runs from where the drop's own 95% "
        "interval reaches the threshold to where it has wholly passed it."
    )
    curves = Charts([_curve(result, name, limit) for name, limit in result.limits.items()])
    mixture = [_mixture(result), *(_mixture_details(result, result.worst) if result.worst else [])]
    table = _table(result, brief=False)
    share = "How much of the range the model withstands. A longer bar is safer."
    terms = [headline_term(result), Terms({"Of range": share}), perturbation_terms(suite)]
    sections = [
        Section(
            "Breaking points", [*notices(result), table, *left_out(result.levels_only), *terms]
        ),
        Section("The worst combination", mixture),
        Section("A frame at each limit", _frames(result)),
        Section("The searches", [method, curves]),
    ]
    return page(f"Limits of {result.clean.name}", sections, scope(result))


def show_limits(result: Limits) -> None:
    parts: list[Part] = [
        _table(result, brief=True),
        *left_out(result.levels_only),
        _mixture(result),
    ]
    if result.worst and result.folder:
        parts.append(Text(f"Its suite: {result.folder / WORST_SUITE}"))
    show_parts(result, parts)


def _threshold(result: Limits) -> str:
    return f"{result.drop:g} {drop_unit(result.metric)}".strip()


def _table(result: Limits, *, brief: bool) -> Table:
    rows: list[list[Value]] = []
    for name, limit in result.limits.items():
        scale = " to ".join(map(strength, limit.range)) + (", log" if limit.logarithmic else "")
        share = Cell("")
        if limit.share is not None:
            share = Cell(f"{limit.share:.0%}", numeric=True, bar=limit.share)
        details: list[Value] = [scale, cell(limit.last.drop, result.metric.unit), len(limit.points)]
        rows.append([name, _envelope(limit), _limit(limit), share, *([] if brief else details)])
    columns = ["Perturbation", "Holds", "Breaks at", "Of range"]
    more = ["Range", f"{drop_title(result.metric)} there, or at the end", "Evaluations"]
    caption = (
        "The operating envelope, one perturbation at a time. The model breaks at the weakest "
        f"strength where {result.metric.title} is {_threshold(result)} worse."
    )
    return Table(columns if brief else columns + more, rows, caption)


def _envelope(limit: Limit) -> str:
    """How far the model holds, as in `down to 180 metres of visibility`."""
    if limit.holds is None:
        return "nowhere in the range"
    direction = "down" if _falls(limit) else "up"
    return f"{direction} to {strength(limit.holds)} {limit.unit}"


def _falls(limit: Limit) -> bool:
    """Whether less is worse, as with a visibility."""
    weak, strong = limit.range
    return strong < weak


def _limit(limit: Limit) -> Cell:
    low = "" if limit.low is None else strength(limit.low)
    if limit.strength is None:
        doubt = low and f"may be from {low}"
        return Cell("none", doubt, "unsure" if doubt else "good", numeric=True)
    beyond = "less" if _falls(limit) else "more"
    note = f"{low} or {beyond}" if limit.high is None else f"{low} to {strength(limit.high)}"
    return Cell(strength(limit.strength), note, numeric=True)


def _mixture(result: Limits) -> Text:
    worst = result.worst
    if worst is None:
        return Text(f"No mixtures were searched: {result.not_searched}.")
    unit, drop = result.metric.unit, worst.held_back.drop
    return Text(
        f"The worst of {counted(worst.evaluations, 'mixture')} is {', then '.join(worst.steps)}. "
        f"On the {counted(len(worst.held_back_samples), 'sample')} held back from the search it "
        f"takes {result.metric.title} from {with_unit(worst.held_back_clean.value, unit)} to "
        f"{with_unit(worst.held_back.score.value, unit)}: worse by {with_interval(drop, unit)}."
    )


def _mixture_details(result: Limits, worst: Combination) -> list[Part]:
    unit = result.metric.unit
    halves = (
        ("Held back", worst.held_back_samples, worst.held_back),
        ("Searched, so it may overstate the harm", worst.searched_samples, worst.searched),
    )
    table = Table(
        ["Half", "Samples", digest.heading(result.metric), drop_title(result.metric)],
        [[name, len(ids), cell(at.score, unit), cell(at.drop, unit)] for name, ids, at in halves],
    )
    pictures = worst.gallery.conditions[worst.held_back.condition]
    mixed = {picture.sample: picture for picture in (pictures.example, *pictures.worst[:1])}
    pairs = [
        pair
        for sample, picture in mixed.items()
        for pair in ((wb.CLEAN, worst.gallery.clean[sample]), ("mixed", picture))
    ]
    usage = Text(f"Each step alone is below its limit. The suite {WORST_SUITE} runs the mixture.")
    return [table, _row(pairs), usage]


def _frames(result: Limits) -> list[Figures]:
    pictures = result.gallery.conditions
    titles = {wb.CLEAN: wb.CLEAN} | {
        limit.last.condition: limit.last.condition + (", no limit" if limit.share is None else "")
        for limit in result.limits.values()
    }
    shown = [(title, pictures[at].example) for at, title in titles.items() if at in pictures]
    return [_row(shown[start : start + _ROW]) for start in range(0, len(shown), _ROW)]


def _row(titled: list[tuple[str, Picture]]) -> Figures:
    key = {name: colour for _, picture in titled for name, colour in picture.key.items()}
    figures = [figure(picture.image, title, picture.caption) for title, picture in titled]
    return Figures(figures, key=key)


def _curve(result: Limits, name: str, limit: Limit) -> Chart:
    strengths = [point.strength for point in limit.points]
    series = [banded("evaluated", strengths, [point.drop for point in limit.points])]
    if limit.strength is not None:
        series.insert(0, Series("limit", [limit.strength], [limit.last.drop.value], style="points"))
    rules = [Rule(_threshold(result), result.drop)]
    ticks = log_ticks(strengths, logarithmic=limit.logarithmic)
    title = drop_title(result.metric)
    return Chart(name, limit.unit, title, series, rules, log_x=bool(ticks), x_ticks=ticks)
