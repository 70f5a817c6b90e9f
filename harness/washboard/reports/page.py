"""All that a plugin needs to report: the parts of a page, and helpers to write and print them.

page("Limits", [Section("Breaking points", [Text("..."), Table(columns, rows), chart])])
"""

from washboard.gallery import (
    Closeup as Closeup,
    Focus as Focus,
    Gallery as Gallery,
    Picture as Picture,
)
from washboard.reports import digest as digest, tables as tables
from washboard.reports.console import (
    show_line as show_line,
    show_path as show_path,
    show_table as show_table,
)
from washboard.reports.frames import (
    Frame as Frame,
    draw_frames as draw_frames,
    focus_of as focus_of,
    worst_frames as worst_frames,
)
from washboard.reports.parts import (
    Cell as Cell,
    Chart as Chart,
    Charts as Charts,
    Figure as Figure,
    Figures as Figures,
    Notice as Notice,
    Part as Part,
    Rule as Rule,
    Section as Section,
    Series as Series,
    Table as Table,
    Terms as Terms,
    Text as Text,
    Tone as Tone,
    Value as Value,
    cell as cell,
)
from washboard.reports.rendering import page as page, render as render
from washboard.reports.rows import score_table as score_table
from washboard.reports.spreadsheet import as_csv as as_csv
from washboard.reports.text import (
    counted as counted,
    in_words as in_words,
    interval as interval,
    number as number,
    printable as printable,
    prose as prose,
    with_unit as with_unit,
)
from washboard.results import (
    ConditionResult as ConditionResult,
    Estimate as Estimate,
    GateResult as GateResult,
    MetricInfo as MetricInfo,
    Scored as Scored,
)
