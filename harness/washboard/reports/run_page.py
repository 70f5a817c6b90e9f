"""`report.html`: the page for one run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from washboard.api.audit import CLEAN
from washboard.gallery import Gallery
from washboard.reports import digest
from washboard.reports.classes import class_tables
from washboard.reports.condition_panel import condition_panels
from washboard.reports.curves import curves
from washboard.reports.heat_map import heat_map
from washboard.reports.page import Cell, Figure, Figures, Table, Value, cell, render
from washboard.reports.text import prose
from washboard.scoring.results import Results

MOST_IN_CARD, MOST_GATES = 5, 500


def run_page(results: Results, gallery: Gallery) -> str:
    weakest = digest.weakest(results)
    first = weakest[0].condition.id if weakest else CLEAN
    views = [False, True] if digest.compared(results) else [False]
    return render(
        "run.html",
        title=results.name if results.complete else f"{results.name} (partial run)",
        description=prose(results.description),
        results=results,
        digest=digest,
        first=first,
        weakest=_weakest(results),
        example=_example(gallery, first),
        changes=_changes(results),
        moved=_moved(results),
        heat_maps=[
            [heat_map(results, name, change=change) for change in views] for name in results.metrics
        ],
        curves=[curves(results, name) for name in results.metrics],
        panels=condition_panels(results, gallery),
        classes=class_tables(results),
        gates=_gates(results),
        facts=_facts(results),
        suite=yaml.safe_dump(
            _without_folders(results.model_dump(mode="json", include={"suite"})["suite"]),
            sort_keys=False,
        ),
    )


def _weakest(results: Results) -> Table:
    metric = results.metrics[results.headline]
    rows = [
        [digest.link(one.condition.id), cell(one.scores[results.headline], metric.unit)]
        for one in digest.weakest(results)[:MOST_IN_CARD]
    ]
    return Table(["Condition", digest.heading(metric)], rows)


def _example(gallery: Gallery, name: str) -> Figures | None:
    if (kept := gallery.conditions.get(name)) is None:
        return None
    pair = {CLEAN: gallery.clean.get(kept.example.sample), name: kept.example}
    return Figures([Figure(one.image, title) for title, one in pair.items() if one])


def _changes(results: Results) -> Table:
    """The worst changes; and the best, since a card with bad news alone would mislead."""
    changed = digest.changed(results)
    if len(changed) > MOST_IN_CARD:
        changed = changed[: MOST_IN_CARD - 2] + changed[-2:]
    rows = [
        [digest.link(one.condition.id), digest.score_cells(results, one, results.headline)[-1]]
        for one in changed
    ]
    return Table(["Worst and best", f"Change in {results.metrics[results.headline].title}"], rows)


def _moved(results: Results) -> list[str]:
    metric = results.metrics[results.headline]
    return [
        digest.change_tone(one.change[results.headline], metric) for one in digest.changed(results)
    ]


def _gates(results: Results) -> Table:
    rows: list[list[Value]] = [
        [
            Cell(gate.status, tone=digest.TONES[gate.status]),
            f"scenario {gate.target}" if gate.is_scenario else digest.link(gate.target),
            gate.gate,
            gate.message,
        ]
        for gate in digest.ordered_gates(results)[:MOST_GATES]
    ]
    table = Table(["Result", "On", "Gate", "Finding"], rows)
    if len(results.gates) > MOST_GATES:
        caption = f"The first {MOST_GATES} of {len(results.gates):,}; junit.xml holds them all."
        table = replace(table, caption=caption)
    return replace(table, fold=min(max(len(digest.open_gates(results)), 3), 10))


def _facts(results: Results) -> list[tuple[str, str]]:
    metrics = (
        f"{digest.heading(metric)}, {'higher' if metric.higher_is_better else 'lower'} is better"
        for metric in results.metrics.values()
    )
    facts = [
        ("Samples", f"{results.samples:,} of {results.planned_samples:,}, under every condition"),
        ("Conditions", f"{len(results.conditions):,}, with clean"),
        ("Metrics", "; ".join(metrics)),
        ("Intervals", results.resampling),
        ("Seed", str(results.seed)),
        ("Device", results.device),
    ]
    if baseline := results.baseline:
        facts.append(
            (
                "Baseline",
                baseline.name + (f", model {baseline.model[:16]}" if baseline.model else ""),
            )
        )
    hashes = (f"{name} {(value or 'unknown')[:16]}" for name, value in results.fingerprints.items())
    versions = (f"{name} {version}" for name, version in results.versions.items())
    return [*facts, ("Fingerprints", ", ".join(hashes)), ("Versions", ", ".join(versions))]


def _without_folders(value: Any) -> Any:
    """A report is for sending, and a local path may name a person or a client."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_folders(item) for item in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value
