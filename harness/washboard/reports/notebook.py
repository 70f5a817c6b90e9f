"""A run's results as a notebook shows them."""

from washboard.reports import digest, tables
from washboard.reports.parts import Notice, Part, Text
from washboard.reports.rendering import render
from washboard.results import Results


def as_html(results: Results) -> str:
    """What the console says, as plain HTML that takes the notebook's own style."""
    parts: list[Part] = [Text(digest.scope(results))]
    if not results.complete:
        parts.append(Notice(digest.partial(results)))
    if results.verdict:
        tally = f"Gates: {digest.tally(results)}. {digest.assurance(results)}"
        parts.append(Text(f"{results.verdict.capitalize()}. {tally}"))
    parts += [Notice(digest.finding(gate)) for gate in digest.open_gates(results)[: digest.BRIEF]]
    parts += tables.brief_tables(results)
    parts += [Notice(warning) for warning in digest.warnings(results)]
    parts.append(Text(f"{digest.clean_score(results)} {digest.floor(results)}"))
    if results.folder:
        parts.append(Text(f"Report: {results.folder / 'report.html'}"))
    return render("notebook.html", title=results.name, content=parts)
