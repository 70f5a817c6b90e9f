"""The first screen of a run's page: whether it passed, what is weakest, and what changed."""

from washboard import CLEAN
from washboard.reports.page import (
    Figure,
    Figures,
    Gallery,
    Part,
    Table,
    Terms,
    cell,
    digest,
    focus_of,
    prose,
)
from washboard.results import Results
from washboard_plugins.reports import _opening
from washboard_plugins.reports._pictures import failures_command
from washboard_plugins.reports._run_page.condition_panel import closeup_parts

MOST_IN_CARD = 5


def first_view(results: Results) -> dict[str, str]:
    """The page opens on the worst gate that did not pass, or else on the weakest condition."""
    gates = digest.open_gates(results)
    if gates:
        focus = focus_of(results, gates[0])
        view = "change" if focus.order == "baseline" else "score"
        return {"condition": focus.condition, "metric": focus.metric, "view": view}
    ranked = [result.condition.id for result in digest.weakest(results)]
    return {"condition": next(iter(ranked), CLEAN), "metric": results.headline, "view": "score"}


def first_terms(results: Results) -> dict[str, str]:
    """The metrics, and the conditions that the first screen dwells on."""
    named = [first_view(results)["condition"]]
    named += [result.condition.id for result in digest.weakest(results)[:1]]
    conditions = {name: prose(results.conditions[name].condition.description) for name in named}
    return _opening.metric_terms(results) | conditions


def failure(results: Results, gallery: Gallery) -> list[Part]:
    """The worst frame behind the worst gate, and how to see more."""
    gates = digest.open_gates(results)
    if not gates:
        return []
    focus = focus_of(results, gates[0])
    kept = [closeup for closeup in gallery.closeups if closeup.focus == focus]
    frames = closeup_parts(results, kept[0])[:1] if kept else []
    command = failures_command(focus, results.headline)
    return [*frames, Terms({"More such frames:" if frames else "To see the frames:": command})]


def weakest(results: Results) -> Table:
    name, metric = results.headline, results.metrics[results.headline]
    rows = [
        [digest.link(result.condition.id), cell(result.scores[name], metric.unit)]
        for result in digest.weakest(results)[:MOST_IN_CARD]
    ]
    return Table(["Condition", digest.heading(metric)], rows)


def example(results: Results, gallery: Gallery) -> Figures | None:
    """One sample, clean and under the weakest condition."""
    name = next((result.condition.id for result in digest.weakest(results)), None)
    if name not in gallery.conditions:
        return None
    example = gallery.conditions[name].example
    pair = {CLEAN: gallery.clean.get(example.sample), name: example}
    shown = {title: picture for title, picture in pair.items() if picture}
    key = {what: colour for picture in shown.values() for what, colour in picture.key.items()}
    return Figures([Figure(picture.image, title) for title, picture in shown.items()], key=key)


def changes(results: Results) -> Table:
    """The worst changes; and the best, since a card with bad news alone would mislead."""
    changed, name = digest.changed(results), results.headline
    if len(changed) > MOST_IN_CARD:
        changed = changed[: MOST_IN_CARD - 2] + changed[-2:]
    rows = [
        [digest.link(result.condition.id), digest.score_cells(results, result, name)[-1]]
        for result in changed
    ]
    return Table(["Worst and best", f"Change in {results.metrics[name].title}"], rows)
