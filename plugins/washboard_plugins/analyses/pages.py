"""What the analyses' reports share."""

from collections.abc import Sequence

import numpy as np
from rich.console import Console

import washboard as wb
from washboard import tools
from washboard.reports.page import (
    Figure,
    Notice,
    Part,
    Series,
    Table,
    Terms,
    Text,
    counted,
    digest,
    interval,
    number,
    show_line,
    show_path,
    show_table,
)
from washboard.results import Estimate, MetricInfo
from washboard_plugins.analyses.scale import middle_conditions
from washboard_plugins.analyses.study import Analysis
from washboard_plugins.reports._opening import metric_terms

MOST_ROWS = 12


def scope(result: Analysis) -> str:
    clean = result.clean
    sentences = f"{clean.task}, {counted(clean.samples, 'sample')}.", digest.clean_score(clean)
    return " ".join([*sentences, digest.floor(clean)]).strip()


def notices(result: Analysis) -> list[Notice]:
    return [Notice(finding) for finding in digest.warnings(result.clean)]


def headline_term(result: Analysis) -> Terms:
    title = result.metric.title
    return Terms({title: metric_terms(result.clean)[title]})


def perturbation_terms(suite: wb.Suite) -> Terms:
    """What each perturbation does and what its unit means, told at its middle condition."""
    middles = (condition.info() for condition in middle_conditions(suite))
    return Terms({info.name: f"At {info.id}: {info.description}" for info in middles})


def left_out(names: Sequence[str]) -> list[Text]:
    return [Text(f"Left out, with levels only: {tools.abridge(names, 20)}.")] if names else []


def drop_unit(metric: MetricInfo) -> str:
    return "points" if metric.unit == "%" else metric.unit


def drop_title(metric: MetricInfo) -> str:
    change, unit = "Drop" if metric.higher_is_better else "Rise", drop_unit(metric)
    return f"{change} in {metric.title}" + (f" ({unit})" if unit else "")


def strength(value: float) -> str:
    """As a condition's id has it."""
    return f"{value:.10g}"


def log_ticks(strengths: Sequence[float], *, logarithmic: bool) -> list[tuple[float, str]]:
    """Ticks across the strengths, if they are to be drawn on a logarithmic axis."""
    if not logarithmic or min(strengths) <= 0:
        return []
    ticks = np.geomspace(min(strengths), max(strengths), 4).tolist()
    return [(at, strength(float(f"{at:.3g}"))) for at in ticks]


def banded(name: str, x: Sequence[float], estimates: Sequence[Estimate]) -> Series:
    low, high = [at.low for at in estimates], [at.high for at in estimates]
    return Series(f"{name}, with its 95% interval", x, [at.value for at in estimates], low, high)


def with_interval(estimate: Estimate, unit: str, sign: str = "") -> str:
    """For a sentence, as in `12.5% (10.1 to 14.9)`. `sign` follows the value."""
    ends = interval(estimate, unit)
    value = number(estimate.value, unit) + sign
    return f"{value} ({ends})" if ends else value


def figure(image: str, title: str, caption: str) -> Figure:
    return Figure(image, f"{title}: {caption}" if caption else title)


def show_parts(result: Analysis, parts: Sequence[Part]) -> None:
    """Print the tables and words among `parts`, then where the report is."""
    console = Console()
    show_line(console, f"{result.clean.name}: {scope(result)}", "bold")
    for part in (*parts, *notices(result)):
        if isinstance(part, Table):
            console.print()
            show_table(console, part, MOST_ROWS)
            console.print()
        elif isinstance(part, Text | Notice):
            show_line(console, part.text, "yellow" if isinstance(part, Notice) else "")
    if result.folder:
        show_path(console, "Report", result.folder / "report.html")
