"""`summary.md`: a run in the length of a pull request's comment."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from washboard.reports.page import Cell, Table, digest, printable, prose, tables
from washboard.results import Results
from washboard_plugins.reports import _opening, _requirements
from washboard_plugins.reports._members import member_table

MAX_BYTES = 60_000
"""GitHub refuses a comment of over 65,536 characters."""
MOST_ITEMS, MOST_ROWS, LONGEST_TEXT = 10, 20, 600
_MARKS = {"passed": "✅", "failed": "❌", "inconclusive": "⚠️"}
# An underscore inside a word is plain text already, which keeps ids readable in the source.
_SYNTAX = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+](?![\d.])")
_NUMBERED = re.compile(r"^(\d+)(?=[.)]( |$))")
_REFERENCE = re.compile(r"(?<!\w)[@#]")


def summary(results: Results) -> str:
    text = "\n\n".join(_blocks(results)).encode()
    if len(text) > MAX_BYTES:
        text = text[:MAX_BYTES].rpartition(b"\n")[0] + b"\n\nThe rest is in `report.html`."
    return text.decode() + "\n"


def _blocks(results: Results) -> Iterator[str]:
    name = _escaped(results.name)
    if results.verdict:
        yield f"## {_MARKS[results.verdict]} Robustness gates {results.verdict}: {name}"
    else:
        yield f"## Robustness: {name}"
    if not results.complete:
        yield f"**{digest.partial(results)}**"
    if results.gates:
        yield _escaped(f"Gates: {digest.tally(results)}. {digest.assurance(results)}".strip())
    gates, warnings = digest.open_gates(results), digest.warnings(results)
    if gates:
        yield _list([f"**{gate.status}**: {_escaped(digest.finding(gate))}" for gate in gates])
    if warnings:
        yield _list([f"**warning**: {_escaped(text)}" for text in warnings])
    if results.description:
        yield f"> {_escaped(prose(results.description))}"
    yield " ".join(map(_escaped, _opening.opening(results)))
    yield from (_table(table) for table in _tables(results) if table.rows)
    if any(gate.id or gate.description for gate in results.gates):
        yield from _requirement_blocks(results)
    summaries = _opening.summary_terms(results, tables.scenario_table(results))
    terms = _opening.metric_terms(results) | summaries
    yield _list([_escaped(f"{name}: {meaning}") for name, meaning in terms.items() if meaning], 20)
    method = f"Run: {digest.scope(results)}. Intervals are in brackets. {results.resampling}"
    yield _escaped(f"{method} {digest.reuse(results)}".strip())


def _tables(results: Results) -> list[Table]:
    rankings = [("Weakest", digest.weakest), ("Worst changes", digest.changed)]
    if any(gate.drop for gate in digest.open_gates(results)):
        rankings.reverse()
    conditions = [
        tables.condition_table(results, title, ranked(results)[: digest.BRIEF])
        for title, ranked in rankings
    ]
    parts = (tables.scenario_table, tables.slice_table, tables.class_table, member_table)
    return [*conditions, *(table(results) for table in parts)]


def _requirement_blocks(results: Results) -> Iterator[str]:
    yield "### Requirements"
    yield _table(_requirements.requirement_table(results))
    hashes = [f"{name} hash: {value}" for name, value in _requirements.hashes(results).items()]
    yield _list([_escaped(fact) for fact in (*hashes, *_requirements.not_tested(results))], 20)
    yield _requirements.LIMITS


def _list(items: Sequence[str], most: int = MOST_ITEMS) -> str:
    rest = len(items) - most
    more = [f"and {rest:,} more in `report.html`"] if rest > 0 else []
    return "\n".join(f"- {item}" for item in [*items[:most], *more])


def _table(table: Table) -> str:
    cells, footnotes = replace(table, rows=table.rows[:MOST_ROWS]).footnoted()
    rows = [
        [_escaped(title) for title in table.columns],
        ["---:" if numeric else "---" for numeric in table.numeric()],
        *([_cell(cell) for cell in row] for row in cells),
    ]
    rest = len(table.rows) - MOST_ROWS
    more = [f"There are {rest:,} more in `report.html`."] if rest > 0 else []
    grid = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([grid, *map(_escaped, footnotes), *more])


def _cell(cell: Cell) -> str:
    text = f"**{_escaped(cell.text)}**" if cell.tone else _escaped(cell.text)
    return f"{text} ({_escaped(cell.note)})" if cell.note else text


def _escaped(text: str) -> str:
    """Text that makes no markup or link, and that mentions nobody."""
    text = printable(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…")
    text = _REFERENCE.sub("\\g<0>\u200b", _SYNTAX.sub(r"\\\g<0>", text))
    text = _NUMBERED.sub(r"\1\\", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
