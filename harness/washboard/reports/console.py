"""A run's results on one screen."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import rich.table
from rich.console import Console
from rich.text import Text

from washboard.reports import digest, tables
from washboard.reports.parts import Cell, Table, Tone
from washboard.reports.text import printable, prose
from washboard.results import Results, Status

STYLES: dict[Tone, str] = {"": "", "good": "green", "bad": "red", "unsure": "yellow"}
MOST_GATES, MOST_ROWS, MOST_FINDINGS = 2, 6, 3


def show_results(console: Console, results: Results) -> None:
    console.print(Text.assemble(_text(results.name, "bold"), "  ", _text(digest.scope(results))))
    if not results.complete:
        show_line(console, digest.partial(results), "bold yellow")
    if results.verdict:
        _show_verdict(console, results, results.verdict)
    for table in tables.brief_tables(results):
        console.print()
        show_table(console, table, MOST_ROWS)
    console.print()
    warnings = [(warning, "yellow") for warning in digest.warnings(results)]
    _show_list(console, "!", warnings, MOST_FINDINGS + len(digest.pairing(results)))
    show_line(console, f"{digest.clean_score(results)} {digest.floor(results)}".strip())
    if digest.reuse(results):
        show_line(console, digest.reuse(results), "dim")
    if results.folder:
        show_path(console, "Report", results.folder / "report.html")


def show_line(console: Console, text: str, style: str = "") -> None:
    console.print(_text(text, style))


def show_path(console: Console, title: str, path: Path) -> None:
    """Print a path without breaking it across lines, so that it can be clicked or copied."""
    console.print(_text(f"{title}: {path}"), soft_wrap=True)


def show_table(console: Console, table: Table, most: int = 20) -> None:
    """The first rows of a table. Where it is too wide, intervals give way, from the right."""
    rows, footnotes = replace(table, rows=table.rows[:most]).footnoted()
    unbounded = console.options.update_width(10_000)
    for noted_columns in range(len(table.columns), -1, -1):
        grid = _grid(table, rows, noted_columns)
        if console.measure(grid, options=unbounded).maximum <= console.width:
            break
    console.print(grid)
    _show_rest(console, len(table.rows) - most)
    marks = {cell.note for row in rows for cell in row[:noted_columns]}
    shown = [note for place, note in enumerate(footnotes, 1) if f"note {place}" in marks]
    for line in filter(None, [*shown, table.caption]):
        show_line(console, line, "dim")


def _show_verdict(console: Console, results: Results, verdict: Status) -> None:
    badge = _text(f" {verdict.upper()} ", f"bold reverse {STYLES[digest.TONES[verdict]]}")
    tally = f" Gates: {digest.tally(results)}. {digest.assurance(results)}".rstrip()
    console.print(Text.assemble(badge, _text(tally)))
    gates = digest.open_gates(results)
    findings = [(digest.finding(gate), STYLES[digest.TONES[gate.status]]) for gate in gates]
    _show_list(console, "-", findings, MOST_GATES)


def _grid(table: Table, rows: Sequence[Sequence[Cell]], noted_columns: int) -> rich.table.Table:
    """The table, with notes in its first `noted_columns` columns."""
    grid = rich.table.Table(box=None, pad_edge=False, header_style="bold")
    notes = [
        index < noted_columns and any(row[index].note for row in rows)
        for index in range(len(table.columns))
    ]
    for title, numeric, note in zip(table.columns, table.numeric(), notes, strict=True):
        grid.add_column(_text(title), justify="right" if numeric else "left", overflow="fold")
        if note:
            grid.add_column(style="dim", overflow="fold")
    for row in rows:
        texts = []
        for cell, note in zip(row, notes, strict=True):
            texts.append(_text(cell.text, STYLES[cell.tone]))
            if note:
                texts.append(_text(cell.note and f"({cell.note})"))
        grid.add_row(*texts)
    return grid


def _show_list(console: Console, mark: str, items: Sequence[tuple[str, str]], most: int) -> None:
    grid = rich.table.Table.grid(padding=(0, 1))
    grid.add_column()
    grid.add_column(overflow="fold")
    for text, style in items[:most]:
        grid.add_row(_text(mark, style), _text(prose(text), style))
    if items:
        console.print(grid)
    _show_rest(console, len(items) - most)


def _show_rest(console: Console, count: int) -> None:
    if count > 0:
        show_line(console, f"  and {count:,} more in the report", "dim")


def _text(text: str, style: str = "") -> Text:
    """Wrap text so that it is never read as markup."""
    return Text(printable(text), style)
