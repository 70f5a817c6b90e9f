"""Judges a run by its gates."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scipy.special import ndtri

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric, Summary
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.scoring.resampling import Resampling, holm
from washboard.scoring.results import Estimate, GateResult, Results, Scored, Status
from washboard.scoring.scorer import Scorer, as_drop
from washboard.suite.gates import Gate

ERROR_RATE = 0.05
_POWER = 0.8
_ROUNDING = 1e-9
_DEFAULT_MEAN_DROP, _DEFAULT_CONDITION_DROP = 1.0, 3.0


def gates_in_force(
    gates: Sequence[Gate], headline: Metric, *, has_baseline: bool, has_scenarios: bool
) -> Sequence[Gate]:
    """The user's gates or, with a baseline and none given, the default ones."""
    if not has_baseline and (needy := [gate for gate in gates if gate.max_drop is not None]):
        raise InputError(
            f"The gate {needy[0]} needs a baseline run. Give one with --baseline; to make the "
            "first, run with --no-gates."
        )
    if gates or not has_baseline:
        return gates
    if headline.unit != "%":
        raise InputError(
            f"There is no default tolerance for {headline.name}, which is in {headline.unit}. Add "
            f"a gate such as {{metric: {headline.name}, max_drop: 0.5}}, or pass --no-gates."
        )
    means = [Gate(scenario="*", max_drop=_DEFAULT_MEAN_DROP)] if has_scenarios else []
    clean = Gate(condition=CLEAN, max_drop=_DEFAULT_MEAN_DROP)
    return [clean, *means, Gate(max_drop=_DEFAULT_CONDITION_DROP)]


@dataclass(frozen=True)
class DropTest:
    status: Status
    p_value: float
    samples_needed: int | None = None


def judge_drops(
    resampling: Resampling, drops: Sequence[Array], tolerances: Sequence[float]
) -> list[DropTest]:
    """A drop beyond its tolerance fails if it is real, with the error rate held over them all."""
    adjusted = holm([resampling.p_positive(drop) for drop in drops])
    tests = []
    for drop, tolerance, p_value in zip(drops, tolerances, adjusted, strict=True):
        if drop[0] <= tolerance + _ROUNDING:
            tests.append(DropTest("passed", p_value))
        elif p_value <= ERROR_RATE:
            tests.append(DropTest("failed", p_value))
        else:
            needed = _samples_needed(resampling, drop, ERROR_RATE / len(drops))
            tests.append(DropTest("inconclusive", p_value, needed))
    return tests


def _samples_needed(resampling: Resampling, drop: Array, level: float) -> int:
    """About how many samples like these would show a drop of this size four times in five."""
    count, error = len(resampling.clusters), resampling.error(drop)
    growth = ((ndtri(1 - level) + ndtri(_POWER)) * error / drop[0]) ** 2
    needed = max(count * growth if math.isfinite(growth) else 0, 1.5 * count, -math.log2(level))
    return int(float(f"{math.ceil(needed):.2g}"))


def judge(scorer: Scorer, results: Results, gates: Sequence[Gate]) -> list[GateResult]:
    metrics = {metric.name: metric for metric in scorer.metrics}
    judged: list[GateResult] = []
    paired: dict[tuple[str, str, bool], tuple[Array, float, GateResult]] = {}
    for gate in gates:
        gate.check_metric(metrics, [summary.name for summary in scorer.registry.all(Summary)])
        name = gate.metric or results.headline
        for target in gate.targets(results.conditions, results.scenarios):
            scored: Scored = (results.scenarios if gate.scenario else results.conditions)[target]
            if name not in scored.scores:
                raise InputError(f"The gate {gate} needs a baseline. Give one with --baseline.")
            common = GateResult(
                gate=str(gate),
                target=target,
                is_scenario=bool(gate.scenario),
                metric=name,
                status="failed",
                message="",
                score=scored.scores[name],
            )
            judged += _limits(gate, common)
            key = (name, target, common.is_scenario)
            # Of two tolerances on one score, the tighter decides; it is still one comparison.
            if gate.max_drop is not None and (key not in paired or gate.max_drop < paired[key][1]):
                assert scorer.paired is not None
                members = results.scenarios[target].conditions if gate.scenario else [target]
                metric = metrics[name]
                change = scorer.mean(metric, members) - scorer.paired.mean(metric, members)
                common.baseline = scored.baseline[name]
                paired[key] = (as_drop(metric, change), gate.max_drop, common)
    drops = [drop for drop, _, _ in paired.values()]
    tests = judge_drops(scorer.resampling, drops, [limit for _, limit, _ in paired.values()])
    for (drop, tolerance, result), test in zip(paired.values(), tests, strict=True):
        result.drop = scorer.resampling.estimate(drop)
        judged.append(_explained(result, test, tolerance))
    return judged


def overall(judged: Sequence[GateResult], *, allow_inconclusive: bool) -> Status | None:
    statuses = {result.status for result in judged}
    if "failed" in statuses:
        return "failed"
    if "inconclusive" in statuses and not allow_inconclusive:
        return "inconclusive"
    return "passed" if statuses else None


def _limits(gate: Gate, common: GateResult) -> Iterator[GateResult]:
    for limit, sign, word in ((gate.min, 1, "minimum"), (gate.max, -1, "maximum")):
        if limit is not None:
            value = common.score.value
            passed = value is not None and sign * (value - limit) >= -_ROUNDING
            verb = "meets" if passed else "misses"
            score = f"{'has' if value is None else 'is'} {_shown(common.score)}"
            message = f"{_subject(common)} {score}, which {verb} the {word} {limit:g}."
            status = "passed" if passed else "failed"
            yield common.model_copy(update={"status": status, "message": message})


def _explained(result: GateResult, test: DropTest, tolerance: float) -> GateResult:
    assert result.baseline is not None and result.drop is not None
    if result.baseline.value is None:
        raise InputError(
            f"The gate {result.gate} cannot judge {_subject(result)}: the baseline has "
            f"{_shown(result.baseline)}. Update the baseline, or narrow the gate."
        )
    if result.score.value is None:
        result.message = f"{_subject(result)} has {_shown(result.score)}."
        return result
    ending = {
        "passed": f"within the tolerance of {tolerance:g}",
        "failed": f"beyond the tolerance of {tolerance:g}",
        "inconclusive": f"beyond the tolerance of {tolerance:g}, but it may be chance. "
        f"About {test.samples_needed or 0:,} samples would settle it",
    }[test.status]
    result.message = (
        f"{_subject(result)} went from {result.baseline.value:.2f} to {result.score.value:.2f}: "
        f"a drop of {_shown(result.drop)}, {ending}."
    )
    result.status, result.p_value = test.status, float(test.p_value)
    result.samples_needed = test.samples_needed
    return result


def _subject(result: GateResult) -> str:
    return f"{result.metric} {'over' if result.is_scenario else 'under'} {result.target}"


def _shown(estimate: Estimate) -> str:
    if estimate.value is None:
        return f"no value ({estimate.reason})"
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:.2f}"
    return f"{estimate.value:.2f} (95% interval {estimate.low:.2f} to {estimate.high:.2f})"
