"""`summary.md`: a run in the length of a pull request's comment."""

import re
from collections.abc import Iterator, Sequence

from washboard.reports import digest
from washboard.reports.page import Cell, Table
from washboard.reports.text import printable, prose
from washboard.scoring.results import Results

MAX_BYTES = 60_000
"""GitHub refuses a comment of over 65,536 characters."""
MOST_ITEMS, MOST_CONDITIONS, LONGEST_TEXT = 10, 5, 600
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
    if warning := digest.partial(results):
        yield f"**{warning}**"
    if results.gates:
        yield f"Gates: {digest.tally(results)}."
    if gates := digest.open_gates(results):
        yield _list([f"**{gate.status}**: {_escaped(prose(gate.message))}" for gate in gates])
    if warnings := digest.warnings(results):
        yield _list([f"**warning**: {_escaped(text)}" for text in warnings])
    if results.description:
        yield f"> {_escaped(prose(results.description))}"
    yield _escaped(f"{digest.clean_score(results)} {digest.floor(results)}".strip())
    for title, shown in (("Weakest", digest.weakest), ("Worst changes", digest.changed)):
        if conditions := shown(results)[:MOST_CONDITIONS]:
            yield _table(digest.condition_table(results, title, conditions))
    if results.scenarios:
        yield _table(digest.scenario_table(results))
    method = f"Run: {digest.scope(results)}. Intervals are in brackets. {results.resampling}"
    yield _escaped(method)


def _list(items: Sequence[str]) -> str:
    rest = len(items) - MOST_ITEMS
    more = [f"and {rest:,} more in `report.html`"] if rest > 0 else []
    return "\n".join(f"- {item}" for item in [*items[:MOST_ITEMS], *more])


def _table(table: Table) -> str:
    rows = [
        [_escaped(title) for title in table.columns],
        ["---:" if numeric else "---" for numeric in table.numeric()],
        *([_cell(cell) for cell in row] for row in table.cells()),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cell(cell: Cell) -> str:
    text = f"**{_escaped(cell.text)}**" if cell.tone else _escaped(cell.text)
    return f"{text} ({_escaped(cell.note)})" if cell.note else text


def _escaped(text: str) -> str:
    """Text that makes no markup or link, and that mentions nobody."""
    text = printable(text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…")
    text = _REFERENCE.sub("\\g<0>\u200b", _SYNTAX.sub(r"\\\g<0>", text))
    text = _NUMBERED.sub(r"\1\\", text)
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
