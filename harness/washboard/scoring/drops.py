"""Judges `max_drop`, which compares a score with the baseline's, sample by sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from washboard.api.metric import Metric
from washboard.errors import InputError
from washboard.results import GateResult, Status
from washboard.scoring.bounds import largest_drop, samples_to_rule_out, samples_to_show
from washboard.scoring.checks import ROUNDING, Check, shown
from washboard.scoring.early_stopping import Look, Looks
from washboard.scoring.resampled import Resampled
from washboard.scoring.resampling import holm
from washboard.scoring.scorer import Scorer

ERROR_RATE = 0.05
"""The chance that a model which is as good as the baseline's fails any gate."""
CLASS_SHARE = 0.2
"""The share of that which the default gates on classes get."""
LARGE_DROP = 10.0
"""A pass on a percentage rules out this many points, or three times its tolerance."""
_TIGHT_TOLERANCE = 2
_SAME_SCORE = 0.01
# A class that one sample holds weighs the same however often that sample is drawn. So in a mean
# over such classes the bootstrap sees 1 / (e - 1) of the variance, and the error is this much more.
_RARE_WIDENING = math.sqrt(math.e - 1) - 1


@dataclass(frozen=True, eq=False)
class Comparison:
    """A check's score in a run and in its baseline, on the samples that they share."""

    check: Check
    look: Look

    @cached_property
    def drop(self) -> Resampled:
        subject = self.check.subject
        metric = self._scorer.metric(subject.metric)
        drop = self._scorer.drop(metric, subject.conditions, subject.class_name)
        widening = drop.resampling.widening * (1 + _RARE_WIDENING * self.baseline.rare_share)
        return replace(drop, resampling=replace(drop.resampling, widening=widening))

    @cached_property
    def score(self) -> Resampled:
        return self._score_in(self._scorer.shared)

    @cached_property
    def baseline(self) -> Resampled:
        assert self._scorer.paired is not None
        return self._score_in(self._scorer.paired)

    def beyond(self, tolerance: float) -> Resampled:
        """How much the drop exceeds a tolerance."""
        return replace(self.drop, values=self.drop.values - tolerance)

    def result(self, status: Status, ending: str) -> GateResult:
        drop, subject = self.drop.estimate(), self.check.subject
        score, baseline = self.score.estimate(), self.baseline.estimate()
        message = f"{subject} has {shown(score)}{self.look.on_samples()}."
        if score.value is not None and baseline.value is not None:
            message = (
                f"{subject} went from {baseline.value:.2f} to {score.value:.2f}"
                f"{self.look.on_samples()}: a drop of {shown(drop)}, {ending}."
            )
        result = self.check.result(status, message, score, self.drop.samples)
        result.baseline, result.drop, result.tolerance = baseline, drop, self.check.gate.max_drop
        return result

    @cached_property
    def _scorer(self) -> Scorer:
        return self.check.subject.within(self.look.scorer)

    def _score_in(self, scorer: Scorer) -> Resampled:
        subject = self.check.subject
        conditions = self._scorer.compared(subject.conditions)
        return scorer.resampled(scorer.metric(subject.metric), conditions, subject.class_name)


def comparisons_of(looks: Looks, checks: Sequence[Check]) -> list[Comparison]:
    """One for each check with a `max_drop` whose target the baseline has."""
    on_baseline = [check for check in checks if check.gate.max_drop is not None]
    shared = [check for check in on_baseline if looks.scorer.compared(check.subject.conditions)]
    judged = {str(check.gate) for check in shared}
    for check in on_baseline:
        if not check.default and str(check.gate) not in judged:
            raise InputError(
                f"The gate {check.gate} is only on conditions that the baseline lacks. Update the "
                "baseline with `washboard baseline`."
            )
    return [Comparison(check, looks.latest(check.subject.conditions)) for check in shared]


def judge_drops(looks: Looks, checks: Sequence[Check]) -> list[GateResult]:
    """A drop beyond its tolerance fails if it is real, with the error rate held over them all."""
    comparisons = comparisons_of(looks, checks)
    for name in {comparison.check.subject.metric for comparison in comparisons}:
        _refuse_fractions(looks.scorer, looks.scorer.metric(name))
    # Two tolerances on one score are still one test.
    p_values = {
        comparison.check.subject: comparison.drop.p_positive() if comparison.look.final else 1.0
        for comparison in comparisons
    }
    adjusted = (holm(list(p_values.values())) / (1 - CLASS_SHARE)).clip(max=1)
    p_values = dict(zip(p_values, adjusted.tolist(), strict=True))
    unchanged = bool(comparisons) and _same_model(looks.scorer, comparisons)
    return [
        _final(comparison, p_values[comparison.check.subject], len(p_values), unchanged)
        if comparison.look.final
        else _on_a_part(comparison, len(p_values))
        for comparison in comparisons
    ]


def _refuse_fractions(scorer: Scorer, metric: Metric) -> None:
    """A mean of shares from 0 to 1, taken for a percentage, could never drop by a tolerance."""
    is_mean = type(metric).score is Metric.score
    if not (is_mean and metric.unit == "%" and metric.higher_is_better):
        return
    assert scorer.paired is not None
    sheets = (
        side.sheet(metric, name)
        for name in scorer.cells.present
        for side in (scorer.paired, scorer)
    )
    highest = 0.0
    for sheet in sheets:
        highest = np.nanmax(sheet.per_sample, initial=highest)
        if highest > 1:
            return
    if highest > 0:
        raise InputError(
            f"The metric {metric.name} is in percent, but no sample scores above 1, so no gate on it "
            "could fail. Multiply its scores by 100, or give it another `unit`."
        )


def _same_model(scorer: Scorer, comparisons: Sequence[Comparison]) -> bool:
    """Whether every sample scores as it did, and nothing shows that the model is another."""
    assert scorer.baseline is not None
    ours, theirs = scorer.run.manifest, scorer.baseline.run.manifest
    hashes = [(ours.model_outline, theirs.model_outline)]
    if ours.format == theirs.format:  # each format hashes a model in its own way
        hashes.append((ours.fingerprints.model, theirs.fingerprints.model))
    if any(new and old and new != old for new, old in hashes):
        return False
    drops = (comparison.drop.values for comparison in comparisons)
    return not any((np.abs(values) > _SAME_SCORE).any() for values in drops)


def _final(comparison: Comparison, p_value: float, tests: int, unchanged: bool) -> GateResult:
    check, drop = comparison.check, comparison.drop
    baseline, tolerance = comparison.baseline.estimate(), check.gate.max_drop or 0
    if baseline.value is None:
        raise InputError(
            f"The gate {check.gate} cannot judge {check.subject}: the baseline has "
            f"{shown(baseline)}. Narrow the gate, or run `washboard baseline --force`."
        )
    if not math.isfinite(drop.value):
        return comparison.result("failed", "")

    unit = comparison.look.scorer.metric(check.subject.metric).unit
    bound = 0 if unchanged else largest_drop(drop, unit)
    margin, limit = max(LARGE_DROP, 3 * tolerance), f"the tolerance of {tolerance:g}"
    status: Status = "inconclusive"
    needed = None
    if drop.value > tolerance + ROUNDING and p_value <= ERROR_RATE:
        status, ending = "failed", f"beyond {limit}"
    elif drop.value > tolerance + ROUNDING:
        needed = samples_to_show(drop, ERROR_RATE * (1 - CLASS_SHARE) / tests)
        ending = f"beyond {limit}, but it may be chance. {_advice(needed)}"
    elif unchanged:
        status, ending = "passed", f"within {limit}. The model's answers score as the baseline's"
    elif unit != "%" or bound < margin or margin >= 100:
        status, ending = "passed", f"within {limit}{_ruled_out(bound)}"
    else:
        needed = samples_to_rule_out(drop, margin)
        ending = (
            f"within {limit}, but {drop.samples:,} samples cannot rule out a drop of {margin:g}. "
            f"{_advice(needed)}"
        )
    result = comparison.result(status, ending)
    result.p_value, result.samples_needed = p_value, needed
    result.ruled_out = max(bound, 0) if math.isfinite(bound) else None
    return result


def _on_a_part(comparison: Comparison, tests: int) -> GateResult:
    """The verdict from the samples drawn so far, which must show how the whole data would fare."""
    look, drop, subject = comparison.look, comparison.drop, comparison.check.subject
    tolerance, metric = comparison.check.gate.max_drop or 0, look.scorer.metric(subject.metric)
    room = look.largest_change(metric, subject.conditions) - drop.value
    tight = metric.unit != "%" or tolerance < _TIGHT_TOLERANCE
    allowed = look.allowance(drop, room, tight=tight)
    status = look.status(comparison.beyond(tolerance), allowed, tests)
    limit, bound = f"the tolerance of {tolerance:g}", drop.value + allowed
    endings = {
        "passed": f"within {limit}{_ruled_out(bound)}",
        "failed": f"beyond {limit}",
        "inconclusive": f"which the run did not settle against {limit} before it stopped",
    }
    result = comparison.result(status, endings[status])
    result.settled = status != "inconclusive"
    result.ruled_out = max(bound, 0) if math.isfinite(bound) else None
    return result


def _ruled_out(bound: float) -> str:
    if not math.isfinite(bound):
        return ""
    return f". A drop above {bound:.2f} is ruled out" if bound > 0 else ". Any drop is ruled out"


def _advice(needed: int | None) -> str:
    if needed is None:
        return "It needs more samples that are independent of each other"
    return f"About {needed:,} samples would settle it"
