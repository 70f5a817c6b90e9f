"""What the console, the summary and the page all say about a run."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric
from washboard.arrays import Array
from washboard.reports.parts import Cell, Tone, cell
from washboard.reports.text import counted, interval, number, prose, with_unit
from washboard.results import (
    ConditionResult,
    Estimate,
    GateResult,
    MetricInfo,
    Results,
    Scored,
    Status,
)
from washboard.tools.messages import abridge

TONES: dict[Status, Tone] = {"failed": "bad", "inconclusive": "unsure", "passed": "good"}
NONE = Estimate()
BRIEF = 5
"""How many rows a list has where space is short."""
_ROUNDING = 1e-9
_Scores = TypeVar("_Scores", float, Array)


def title(results: Results) -> str:
    if results.complete:
        return results.name
    return f"{results.name} ({'stopped early' if results.early_stopped else 'partial run'})"


def scope(results: Results) -> str:
    counts = counted(results.samples, "sample"), counted(len(results.conditions), "condition")
    against = [f"against {results.baseline.name}"] if results.baseline else []
    return ", ".join([results.task, *counts, *against])


def partial(results: Results) -> str:
    """A warning for a run that has not finished; otherwise nothing."""
    if results.complete:
        return ""
    if results.early_stopped:
        return (
            "Stopped early, once the verdict was settled: some scores rest on as few as "
            f"{results.samples:,} of {counted(results.planned_samples, 'sample')}."
        )
    return (
        f"Partial run: {results.samples:,} of {counted(results.planned_samples, 'sample')} are "
        "scored, so these are not its final scores."
    )


def reuse(results: Results) -> str:
    """How much of the work was done this time; nothing where that is not known."""
    computed, reused = results.evaluations.computed, results.evaluations.reused
    if not computed and not reused:
        return ""
    return f"{counted(computed, 'evaluation')} computed and {reused:,} reused."


def pairing(results: Results) -> list[str]:
    """What was added, removed or changed against the baseline, and so was not compared."""
    return results.pairing.sentences() if results.pairing else []


def warnings(results: Results) -> list[str]:
    """What was not compared, the run's findings, its weakest slice, and what has no score."""
    weak = [weak.message for weak in results.weak_slices[:1]]
    found = [prose(text) for text in (*pairing(results), *results.findings, *weak)]
    missing = [name for name in results.conditions if results.score(name) is None]
    if missing:
        reason = results.conditions[missing[0]].scores[results.headline].reason
        verb = "has" if len(missing) == 1 else "have"
        found.append(
            f"{counted(len(missing), 'condition')} {verb} no score ({reason}): {abridge(missing, 4)}."
        )
    return found


def assurance(results: Results) -> str:
    """A sentence on the drop that the passes rule out in each metric; nothing for a failed run."""
    if results.verdict == "failed":
        return ""
    largest: dict[str, float] = {}
    for gate in results.gates:
        if gate.status == "passed" and gate.ruled_out is not None:
            largest[gate.metric] = max(gate.ruled_out, largest.get(gate.metric, 0))
    if largest and max(largest.values()) < _ROUNDING:
        return "Each pass rules out any drop."
    drops = []
    for name, drop in largest.items():
        metric = results.metrics[name]
        unit = "points" if metric.unit == "%" else metric.unit
        drops.append(f"{with_unit(drop, unit)} in {metric.title}")
    return f"Each pass rules out a drop of more than {', or '.join(drops)}." if drops else ""


def finding(gate: GateResult) -> str:
    """A gate's message, after the id of its requirement."""
    return prose(f"{gate.id}: {gate.message}" if gate.id else gate.message)


def tally(results: Results) -> str:
    """The gates' results counted, as in `2 failed, 118 passed`."""
    counts = Counter(gate.status for gate in results.gates)
    return ", ".join(f"{counts[status]:,} {status}" for status in TONES if counts[status])


def ordered_gates(results: Results) -> list[GateResult]:
    """Failures, then inconclusive results, then passes; in each, the largest drop or worst score first."""

    def order(gate: GateResult) -> tuple[int, float, float]:
        metric = results.metrics.get(gate.metric, results.metrics[results.headline])
        drop = (gate.drop or NONE).value or 0
        return list(TONES).index(gate.status), -drop, merit(gate.score.value or 0, metric)

    return sorted(results.gates, key=order)


def open_gates(results: Results) -> list[GateResult]:
    """The gates that did not pass, worst first."""
    return [gate for gate in ordered_gates(results) if gate.status != "passed"]


def merit(value: _Scores, metric: MetricInfo | Metric) -> _Scores:
    """Turn a score so that more is better. It serves for a change too, unless the metric is signed."""
    if metric.signed:
        return -abs(value)
    return value if metric.higher_is_better else -value


def heading(metric: MetricInfo) -> str:
    return f"{metric.title} ({metric.unit})" if metric.unit else metric.title


def weakest(results: Results) -> list[ConditionResult]:
    """The perturbed conditions that have a headline score, worst first."""
    scores = by_condition(results, results.headline)
    scores.pop(CLEAN, None)
    return _worst_first(results, scores)


def changed(results: Results) -> list[ConditionResult]:
    """The conditions whose headline score differs from the baseline's, worst change first."""
    changes = {
        name: result.change.get(results.headline, NONE).value or 0
        for name, result in results.conditions.items()
    }
    moved = {name: change for name, change in changes.items() if abs(change) > _ROUNDING}
    return _worst_first(results, moved)


def _worst_first(results: Results, values: Mapping[str, float]) -> list[ConditionResult]:
    metric = results.metrics[results.headline]
    names = sorted(values, key=lambda name: merit(values[name], metric))
    return [results.conditions[name] for name in names]


def change_tone(change: Estimate, metric: MetricInfo) -> Tone:
    """Good or bad only where the interval leaves out zero, and the direction says which."""
    if metric.signed or change.low is None or change.high is None:
        return ""
    if change.low <= _ROUNDING and change.high >= -_ROUNDING:
        return ""
    return "good" if merit(change.low, metric) > 0 else "bad"


def score_cells(results: Results, scored: Scored, name: str) -> list[Cell]:
    """A metric's score and, in a run with a baseline, the baseline's and the change."""
    metric = results.metrics[name]
    cells = [cell(scored.scores.get(name), metric.unit)]
    if compared(results):
        change = scored.change.get(name, NONE)
        cells.append(cell(scored.baseline.get(name, NONE).value, metric.unit))
        cells.append(cell(change, metric.unit, signed=True, tone=change_tone(change, metric)))
    return cells


def change_cells(results: Results, scored: Scored, name: str) -> list[Cell]:
    """A metric's change against the baseline; no cell in a run without one."""
    return score_cells(results, scored, name)[2:]


def counted_in(scored: Scored, name: str) -> int:
    """How many samples a metric's score rests on."""
    return scored.samples - scored.left_out.get(name, 0)


def score_columns(results: Results, first: str) -> list[str]:
    return [first, "Baseline", "Change"] if compared(results) else [first]


def compared(results: Results) -> bool:
    """Whether conditions have a baseline's scores; a published baseline gives none."""
    return any(result.change for result in results.conditions.values())


def target(result: ConditionResult) -> float | None:
    """The strength that was asked for, where its effect was measured. A chain has none."""
    return result.condition.strength if result.measures and result.condition.unit else None


def sizes(result: ConditionResult) -> dict[str, float]:
    """The measures of how strong a condition was. Those with a dot in their name are not."""
    return {name: size for name, size in result.measures.items() if "." not in name}


def link(condition: str) -> Cell:
    return Cell(condition, opens=condition)


def by_condition(results: Results, name: str, part: str | None = None) -> dict[str, float]:
    """A metric's score in each condition that has one: of all samples, or of the slice `part`."""
    scores = {}
    for condition, result in results.conditions.items():
        score = (result if part is None else result.slices[part]).scores[name].value
        if score is not None:
            scores[condition] = score
    return scores


def worst_of(scores: Mapping[str, float], metric: MetricInfo) -> Cell:
    """A link to the condition with the worst of these scores, with that score."""
    worst = min(scores, key=lambda name: merit(scores[name], metric), default=None)
    return Cell(worst, number(scores[worst], metric.unit), opens=worst) if worst else Cell("")


def clean_score(results: Results) -> str:
    metric = results.metrics[results.headline]
    score = results.conditions[CLEAN].scores[results.headline]
    note = interval(score, metric.unit) or score.reason
    direction = "" if metric.higher_is_better else "; lower is better"
    value = with_unit(score.value, metric.unit) + (f" ({note})" if note else "")
    return f"Clean {metric.title} is {value}{direction}."


def floor(results: Results) -> str:
    """What a model that ignores the image scores; nothing where the task does not say."""
    if not results.floor or results.headline not in results.floor.scores:
        return ""
    score, unit = results.floor.scores[results.headline], results.metrics[results.headline].unit
    return f"Floor: {results.floor.name} scores {with_unit(score, unit)}."
