"""Gathers what the run's page shows, for its template."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from washboard.reports.page import (
    Gallery,
    Part,
    Section,
    Table,
    Terms,
    Text,
    Value,
    digest,
    prose,
    render,
    tables,
)
from washboard.results import Results
from washboard_plugins.reports import _opening, _requirements
from washboard_plugins.reports._members import member_table
from washboard_plugins.reports._run_page import cards
from washboard_plugins.reports._run_page.classes import class_parts
from washboard_plugins.reports._run_page.condition_panel import condition_panels
from washboard_plugins.reports._run_page.curves import curves
from washboard_plugins.reports._run_page.heat_map import heat_map
from washboard_plugins.reports._run_page.settings import perturbation_terms
from washboard_plugins.reports._run_page.slices import slice_parts

MOST_GATES = 1000


def run_page(results: Results, gallery: Gallery, pages: Sequence[str] = ()) -> str:
    """Render a run's page, with links to `pages`, which are other files in its folder."""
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
        pages=pages,
        first_view=cards.first_view(results),
        sentences=_opening.opening(results),
        terms=cards.first_terms(results),
        failure=cards.failure(results, gallery),
        weakest=cards.weakest(results),
        example=cards.example(results, gallery),
        changes=cards.changes(results),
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


def _requirement_parts(results: Results) -> list[Part]:
    if not results.gates:
        return []
    facts = {f"{name} hash": value for name, value in _requirements.hashes(results).items()}
    facts["Not tested"] = " ".join(_requirements.not_tested(results))
    text = f"Each gate makes one check for each score that it judges. {_requirements.LIMITS}"
    return [Text(text), _requirements.requirement_table(results), Terms(facts)]


def _scenario_parts(results: Results) -> list[Part]:
    if not results.scenarios:
        return []
    against = f", against {results.baseline.name}" if results.baseline else ""
    text = (
        "A scenario is a group of conditions. These are summaries of "
        f"{digest.heading(results.metrics[results.headline])}{against}. "
        "Small figures are 95% intervals."
    )
    table = tables.scenario_table(results)
    return [Text(text), table, Terms(_opening.summary_terms(results, table))]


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
