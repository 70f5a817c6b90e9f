"""Each gate as a requirement: its verdict, its evidence, and what was not tested."""

from collections import Counter, defaultdict
from dataclasses import replace

import washboard as wb
from washboard import tools
from washboard.reports.page import Cell, Table, Value, counted, digest, prose
from washboard.results import GateResult

LIMITS = (
    "This is evidence about one model on these samples under these conditions. It does not show "
    "that the model is safe, or that it complies with any standard."
)


def requirement_table(results: wb.Results) -> Table:
    """A row for each gate, with the result that speaks most against it. Failures come first."""
    grouped: dict[tuple[str | None, str], list[GateResult]] = defaultdict(list)
    for gate in digest.ordered_gates(results):
        grouped[gate.id, gate.gate].append(gate)
    rows: list[list[Value]] = []
    for judged in grouped.values():
        worst, counts = judged[0], Counter(gate.status for gate in judged)
        share = f"{counts[worst.status]:,} of {counted(len(judged), 'check')}"
        rows.append(
            [
                _name(worst),
                replace(status_cell(worst), note=share),
                min(gate.samples for gate in judged),
                Cell(prose(worst.message), "the worst of them" if len(judged) > 1 else ""),
            ]
        )
    return Table(["Requirement", "Verdict", "Samples", "Evidence"], rows)


def status_cell(gate: GateResult) -> Cell:
    """Show a gate's status, which is not settled if the run stopped early on another's failure."""
    return Cell(gate.status if gate.settled else "not settled", tone=digest.TONES[gate.status])


def hashes(results: wb.Results) -> dict[str, str]:
    """The hashes of the models and the data that the evidence is about."""
    found = {name.capitalize(): results.fingerprints.get(name) for name in ("model", "data")}
    if results.baseline and digest.compared(results):
        found["Baseline's model"] = results.baseline.model
    return {name: value or "could not be hashed" for name, value in found.items()}


def not_tested(results: wb.Results) -> list[str]:
    """Sentences on what the gates leave open."""
    own = {gate.target for gate in results.gates if not gate.is_scenario}
    averaged = {
        name
        for gate in results.gates
        if gate.is_scenario
        for name in results.scenarios[gate.target].conditions
    }
    judged_metrics = {gate.metric for gate in results.gates}
    judged_slices = {gate.slice for gate in results.gates}
    gaps = {
        "Conditions that no gate judges": [
            name for name in results.conditions if name not in own and name not in averaged
        ],
        "Conditions judged only in a scenario's mean": [
            name for name in results.conditions if name in averaged and name not in own
        ],
        "Metrics that no gate judges": [
            metric.title for name, metric in results.metrics.items() if name not in judged_metrics
        ],
        "Slices that no gate judges": [
            name for name in results.slices if name not in judged_slices
        ],
    }
    sentences = [f"{what}: {tools.abridge(names)}." for what, names in gaps.items() if names]
    applied = dict.fromkeys(result.condition.name for result in results.conditions.values())
    applied.pop(wb.CLEAN, None)
    others = f" but {tools.abridge(applied, 30)}" if applied else ""
    beyond = (
        f"No images but these {results.planned_samples:,} were run, and no perturbation{others}."
    )
    unfinished = [] if results.complete else [digest.partial(results)]
    return [*unfinished, *digest.pairing(results), *sentences, beyond]


def _name(gate: GateResult) -> Cell:
    rule = f"default: {gate.gate}" if gate.default else gate.gate
    named = ": ".join(filter(None, (gate.id, prose(gate.description or ""))))
    return Cell(named, rule) if named else Cell(rule)
