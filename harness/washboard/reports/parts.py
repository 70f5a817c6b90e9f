"""The parts that a page is built from. Their text is plain: it is escaped wherever it is shown."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from washboard.reports.text import interval, number
from washboard.results import Estimate

Tone = Literal["", "good", "bad", "unsure"]
_LONGEST_NOTE = 28


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Notice:
    """A warning."""

    text: str


@dataclass(frozen=True)
class Terms:
    """What the names in a table or chart mean, by name."""

    meanings: Mapping[str, str]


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
    """The length of a bar beside the text, from 0 to 1. It has the colour of `tone`."""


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

    def footnoted(self) -> tuple[list[list[Cell]], list[str]]:
        """The cells and their footnotes: a number's long note, such as why it has no interval."""
        rows, numbers = self.cells(), dict[str, int]()
        for row in rows:
            for column, shown in enumerate(row):
                if shown.numeric and len(shown.note) > _LONGEST_NOTE:
                    place = numbers.setdefault(shown.note, len(numbers) + 1)
                    row[column] = replace(shown, note=f"note {place}")
        return rows, [f"Note {place}: {note}" for note, place in numbers.items()]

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
    """Pictures side by side. A click enlarges one."""

    figures: Sequence[Figure]
    title: str = ""
    key: Mapping[str, Sequence[int]] = field(default_factory=dict)
    """The red, green and blue of each thing that is drawn on them."""
    large: bool = False
    """Whether they fill the page's width."""


Part = Text | Notice | Terms | Table | Chart | Charts | Figures


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Part]
