"""Gathers what the run's page shows, for its template."""

from pathlib import Path
from typing import Any

import yaml

from washboard import CLEAN
from washboard.reports.page import (
    Figure,
    Figures,
    Gallery,
    Part,
    Section,
    Table,
    Terms,
    Text,
    Value,
    cell,
    digest,
    focus_of,
    prose,
    render,
    tables,
)
from washboard.results import Results
from washboard_plugins.reports import _opening, _requirements
from washboard_plugins.reports._members import member_table
from washboard_plugins.reports._pictures import failures_command
from washboard_plugins.reports._run_page.classes import class_parts
from washboard_plugins.reports._run_page.condition_panel import closeup_parts, condition_panels
from washboard_plugins.reports._run_page.curves import curves
from washboard_plugins.reports._run_page.heat_map import heat_map
from washboard_plugins.reports._run_page.settings import perturbation_terms
from washboard_plugins.reports._run_page.slices import slice_parts

MOST_IN_CARD, MOST_GATES = 5, 1000


def run_page(results: Results, gallery: Gallery) -> str:
    closeups = [closeup for closeup in gallery.closeups if closeup.fits(results)]
    gallery = gallery.model_copy(update={"closeups": closeups})
    views = {"score": "Score"} | ({"change": "Change"} if digest.compared(results) else {})
    moved, members = _opening.moved(results), member_table(results)
    suite = results.model_dump(mode="json", include={"suite"})["suite"]
    return render(
        "run.html",
        Path(__file__).with_name("templates"),
        title=digest.title(results),
        description=prose(results.description),
        results=results,
        digest=digest,
        opening=_first_view(results),
        sentences=_opening.opening(results),
        terms=_first_terms(results),
        failure=_failure(results, gallery),
        weakest=_weakest(results),
        example=_example(results, gallery),
        changes=_changes(results),
        worse=moved["bad"],
        better=moved["good"],
        metric_titles={name: metric.title for name, metric in results.metrics.items()},
        views=views,
        heat_maps={
            (name, view): heat_map(results, name, change=view == "change")
            for name in results.metrics
            for view in views
        },
        panels=condition_panels(results, gallery),
        perturbations=perturbation_terms(results),
        curves={name: curves(results, name) for name in results.metrics},
        sections={
            "requirements": Section("Requirements", _requirement_parts(results)),
            "scenarios": Section("Scenarios", _scenario_parts(results)),
            "slices": Section("Slices", slice_parts(results)),
            "classes": Section("Classes", class_parts(results)),
            "members": Section("Which attack broke what", [members] if members.rows else []),
            "gates": Section("Every check", [_gates(results)] if results.gates else []),
        },
        facts=_facts(results),
        suite=yaml.safe_dump(_without_folders(suite), sort_keys=False),
    )


def _first_view(results: Results) -> dict[str, str]:
    """The page opens on the worst gate that did not pass, or else on the weakest condition."""
    for gate in digest.open_gates(results)[:1]:
        focus = focus_of(results, gate)
        view = "change" if focus.order == "baseline" else "score"
        return {"condition": focus.condition, "metric": focus.metric, "view": view}
    weakest = [result.condition.id for result in digest.weakest(results)]
    return {"condition": next(iter(weakest), CLEAN), "metric": results.headline, "view": "score"}


def _first_terms(results: Results) -> dict[str, str]:
    """The metrics, and the conditions that the first screen dwells on."""
    named = [_first_view(results)["condition"]]
    named += [result.condition.id for result in digest.weakest(results)[:1]]
    conditions = {name: prose(results.conditions[name].condition.description) for name in named}
    return _opening.metric_terms(results) | conditions


def _failure(results: Results, gallery: Gallery) -> list[Part]:
    """The worst frame behind the worst gate, and how to see more."""
    for gate in digest.open_gates(results)[:1]:
        focus = focus_of(results, gate)
        kept = [closeup for closeup in gallery.closeups if closeup.focus == focus]
        frames = closeup_parts(results, kept[0])[:1] if kept else []
        command = failures_command(focus, results.headline)
        return [*frames, Terms({"More such frames:" if frames else "To see the frames:": command})]
    return []


def _weakest(results: Results) -> Table:
    name, metric = results.headline, results.metrics[results.headline]
    rows = [
        [digest.link(result.condition.id), cell(result.scores[name], metric.unit)]
        for result in digest.weakest(results)[:MOST_IN_CARD]
    ]
    return Table(["Condition", digest.heading(metric)], rows)


def _example(results: Results, gallery: Gallery) -> Figures | None:
    """One sample, clean and under the weakest condition."""
    name = next((result.condition.id for result in digest.weakest(results)), None)
    if name not in gallery.conditions:
        return None
    example = gallery.conditions[name].example
    pair = {CLEAN: gallery.clean.get(example.sample), name: example}
    shown = {title: picture for title, picture in pair.items() if picture}
    key = {what: colour for picture in shown.values() for what, colour in picture.key.items()}
    return Figures([Figure(picture.image, title) for title, picture in shown.items()], key=key)


def _changes(results: Results) -> Table:
    """The worst changes; and the best, since a card with bad news alone would mislead."""
    changed, name = digest.changed(results), results.headline
    if len(changed) > MOST_IN_CARD:
        changed = changed[: MOST_IN_CARD - 2] + changed[-2:]
    rows = [
        [digest.link(result.condition.id), digest.score_cells(results, result, name)[-1]]
        for result in changed
    ]
    return Table(["Worst and best", f"Change in {results.metrics[name].title}"], rows)


def _requirement_parts(results: Results) -> list[Part]:
    if not results.gates:
        return []
    facts = {f"{name} hash": value for name, value in _requirements.hashes(results).items()}
    facts["Not tested"] = " ".join(_requirements.not_tested(results))
    told = f"Each gate makes one check for each score that it judges. {_requirements.LIMITS}"
    return [Text(told), _requirements.requirement_table(results), Terms(facts)]


def _scenario_parts(results: Results) -> list[Part]:
    if not results.scenarios:
        return []
    against = f", against {results.baseline.name}" if results.baseline else ""
    told = (
        "A scenario is a group of conditions. These are summaries of "
        f"{digest.heading(results.metrics[results.headline])}{against}. "
        "Small figures are 95% intervals."
    )
    table = tables.scenario_table(results)
    return [Text(told), table, Terms(_opening.summary_terms(results, table))]


def _gates(results: Results) -> Table:
    rows: list[list[Value]] = [
        [
            f"scenario {gate.target}" if gate.is_scenario else digest.link(gate.target),
            _requirements.status_cell(gate),
            gate.id or gate.gate,
            prose(gate.message),
        ]
        for gate in digest.ordered_gates(results)[:MOST_GATES]
    ]
    caption = ""
    if len(results.gates) > MOST_GATES:
        caption = f"The first {MOST_GATES:,} of {len(results.gates):,}; junit.xml holds them all."
    fold = min(max(len(digest.open_gates(results)), 3), 10)
    return Table(["On", "Result", "Gate", "Finding"], rows, caption, fold)


def _facts(results: Results) -> dict[str, str]:
    hashes = (f"{name} {(value or 'unknown')[:16]}" for name, value in results.fingerprints.items())
    facts = {
        "Samples": f"{results.samples:,} of {results.planned_samples:,}, under every condition",
        "Conditions": f"{len(results.conditions):,}, with clean",
        "Evaluations": digest.reuse(results),
        "Intervals": results.resampling,
        "Seed": str(results.seed),
        "Device": results.device,
        "Baseline": results.baseline.name if results.baseline else "",
        "Fingerprints": ", ".join(hashes),
        "Versions": ", ".join(f"{name} {version}" for name, version in results.versions.items()),
    }
    return {name: value for name, value in facts.items() if value}


def _without_folders(value: Any) -> Any:
    """A report is for sending, and a local path may name a person or a client."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
