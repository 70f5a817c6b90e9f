"""The parts that a page is built from, and the one offline HTML file that holds them.

    page("Limits", [Section("Breaking points", [Text("..."), Table(columns, rows), chart])])

All text is plain: it is escaped wherever it is shown. `console.show_table` prints a `Table`.
"""

import base64
import gzip
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Literal

import jinja2
from markupsafe import Markup
from pydantic_core import to_json

from washboard.reports.text import interval, number, printable
from washboard.scoring.results import Estimate

Tone = Literal["", "good", "bad", "unsure"]


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Notice:
    """A warning."""

    text: str


@dataclass(frozen=True)
class Cell:
    text: str
    note: str = ""
    """Shown faintly beside the text: an interval, or why there is no value."""
    tone: Tone = ""
    numeric: bool = False
    opens: str | None = None
    """In a run's report, the condition that a click shows."""
    bar: float | None = None
    """The length of a bar under the text, from 0 to 1."""


Value = str | float | Estimate | Cell | None


def cell(value: Value, unit: str = "", *, signed: bool = False, tone: Tone = "") -> Cell:
    """A value as a table shows it."""
    match value:
        case Cell():
            return value
        case str():
            return Cell(value, tone=tone)
        case Estimate():
            note = interval(value, unit, signed=signed) or value.reason or ""
            return Cell(number(value.value, unit, signed=signed), note, tone, numeric=True)
        case int():
            return Cell(f"{value:,}", tone=tone, numeric=True)
    return Cell(number(value, unit, signed=signed), tone=tone, numeric=True)


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Value]]
    caption: str = ""
    fold: int | None = None
    """A page shows this many rows, and the rest on request."""

    def cells(self) -> list[list[Cell]]:
        return [[cell(value) for value in row] for row in self.rows]

    def numeric(self) -> list[bool]:
        """Which columns hold numbers."""
        rows = self.cells()
        return [any(row[index].numeric for row in rows) for index in range(len(self.columns))]


@dataclass(frozen=True)
class Series:
    """Points, with an interval for each if `low` and `high` are given. None leaves a gap."""

    name: str
    x: Sequence[float]
    y: Sequence[float | None]
    low: Sequence[float | None] = ()
    high: Sequence[float | None] = ()
    style: Literal["line", "points", "curve", "reference"] = "line"
    """A `line` marks its points and a `curve` does not; a `reference` is thin and grey."""
    labels: Sequence[str] = ()
    """Each point's tooltip, in place of its coordinates."""
    opens: Sequence[str] = ()
    """In a run's report, the condition that a click on each point shows."""


@dataclass(frozen=True)
class Rule:
    """A dotted line across a chart, such as a floor or a threshold."""

    name: str
    y: float


@dataclass(frozen=True)
class Chart:
    title: str
    x_title: str
    y_title: str
    series: Sequence[Series]
    rules: Sequence[Rule] = ()
    log_x: bool = False
    y_range: tuple[float, float] | None = None
    x_ticks: Sequence[tuple[float, str]] = ()


@dataclass(frozen=True)
class Charts:
    """Small charts in a grid, which share one legend."""

    charts: Sequence[Chart]
    large: bool = False
    """Two to a row."""


@dataclass(frozen=True)
class Figure:
    image: str
    """A data URI."""
    caption: str = ""


@dataclass(frozen=True)
class Figures:
    """Pictures side by side."""

    figures: Sequence[Figure]
    title: str = ""


Part = Text | Notice | Table | Chart | Charts | Figures


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]


def page(title: str, sections: Sequence[Section], description: str = "") -> str:
    """One offline HTML file."""
    return render("page.html", title=title, sections=sections, description=description)


def render(template: str, **values: Any) -> str:
    """A template that extends `base.html`. It gathers what its scripts need in `data`."""
    data: dict[str, list[Any]] = {"charts": [], "fragments": []}
    return environment().get_template(template).render(data=data, pictures={}, **values)


@cache
def environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("washboard.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.globals["chart_library"] = _chart_library
    environment.filters["kind"] = lambda part: type(part).__name__
    environment.filters["packed"] = lambda data: _packed(to_json(data, inf_nan_mode="null"))
    environment.filters["spec"] = lambda chart: _printable(asdict(chart))
    environment.filters["printable"] = printable
    return environment


def _printable(data: Any) -> Any:
    """A chart as JSON can hold it; its numbers may be NumPy's."""
    match data:
        case str():
            return printable(data)
        case dict():
            return {key: _printable(value) for key, value in data.items()}
        case Iterable():
            return [_printable(item) for item in data]
    return data if data is None or isinstance(data, bool) else float(data)


@cache
def _chart_library() -> Markup:
    # Read as a data file: importing plotly would cost more than writing the whole report.
    file = distribution("plotly").locate_file("plotly/package_data/plotly.min.js")
    return _packed(Path(str(file)).read_bytes())


def _packed(content: bytes) -> Markup:
    """Compressed for the browser to unpack, which keeps a report to a size that mail accepts."""
    return Markup(base64.b64encode(gzip.compress(content, 4, mtime=0)).decode())
