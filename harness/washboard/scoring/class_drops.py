"""The default gates on classes, since a mean over many classes hides the loss of one."""

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import replace

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.metric import Metric
from washboard.results import GateResult
from washboard.scoring.checks import ROUNDING, Check, GatedScore
from washboard.scoring.drops import CLASS_SHARE, ERROR_RATE, LARGE_DROP, Comparison
from washboard.scoring.early_stopping import Looks
from washboard.scoring.scorer import Scorer
from washboard.suite.gates import Gate
from washboard.tools.messages import abridge

ENOUGH_SUPPORT = 10
"""How many samples must hold a class for it to be compared."""
_ENOUGH_DRAWN = 5  # a class that fails on half of its samples shows none of that once in 32
_GATE = Gate.model_validate({"class": "*", "max_drop": LARGE_DROP})


def judge_classes(
    looks: Looks, checks: Sequence[Check], passed: Container[str]
) -> list[GateResult]:
    """The classes that fail or, if none does, one result for them all.

    No class is inconclusive. But one that may be lost keeps its condition from stopping early, even
    if that is among the targets that have `passed`.
    """
    scorer = looks.latest([CLEAN]).scorer
    metric = scorer.class_metric if scorer.baseline else None
    if metric is None or metric.unit != "%":
        return []
    tolerances = _tolerances(looks.scorer, checks)
    own = {check.subject for check in checks if check.gate.max_drop is not None}
    results, compared = [], set()
    # A dead class shows under `clean`, so its tests get as much of the error rate as all the rest.
    for conditions in ({CLEAN} & tolerances.keys(), [key for key in tolerances if key != CLEAN]):
        subjects = [
            subject
            for condition in conditions
            for subject in _supported(looks.latest([condition]).scorer, metric, condition)
            if subject not in own
        ]
        compared |= {subject.class_name for subject in subjects}
        for subject in subjects:
            check = Check(_GATE, subject, default=True)
            comparison = Comparison(check, looks.latest(subject.conditions))
            results += _failure(comparison, tolerances[subject.target], 2 * len(subjects))
    for condition, tolerance in tolerances.items():
        if condition in passed and not looks.latest([condition]).final:
            results += _possibly_lost(looks, metric, condition, tolerance, own)
    if results or not compared:
        return results
    message = (
        f"None of the {len(compared):,} classes that {ENOUGH_SUPPORT} or more samples hold is shown "
        f"to have lost {LARGE_DROP:g} points of {metric.name}, or half its score."
    )
    check = Check(_GATE, GatedScore(metric.name, CLEAN, (CLEAN,)), default=True)
    score = scorer.shared.resampled(metric, [CLEAN])
    return [check.result("passed", message, score.estimate(), score.samples)]


def _tolerances(scorer: Scorer, checks: Sequence[Check]) -> dict[str, float]:
    """The tightest tolerance on the headline score of each condition that the baseline has."""
    tolerances: dict[str, float] = {}
    for check in checks:
        target, tolerance = check.subject.target, check.gate.max_drop
        whole = GatedScore(scorer.headline.name, target, (target,))
        if tolerance is not None and check.subject == whole and scorer.compared([target]):
            tolerances[target] = min(tolerance, tolerances.get(target, tolerance))
    return tolerances if scorer.headline.unit == "%" else {}


def _supported(scorer: Scorer, metric: Metric, condition: str) -> Iterator[GatedScore]:
    assert scorer.paired is not None
    whole = GatedScore(metric.name, condition, (condition,))
    for name, samples in scorer.paired.sheet(metric, condition).class_members.items():
        if len(np.unique(samples)) >= ENOUGH_SUPPORT:
            yield replace(whole, class_name=name)


def _class_tolerance(baseline: float, whole_tolerance: float) -> float:
    return max(3 * whole_tolerance, min(LARGE_DROP, baseline / 2))


def _failure(comparison: Comparison, whole_tolerance: float, tests: int) -> list[GateResult]:
    look, subject = comparison.look, comparison.check.subject
    assert look.scorer.paired is not None and subject.class_name is not None
    metric = look.scorer.metric(subject.metric)
    # Most classes are within their tolerance, which is known without resampling them.
    score, baseline = (
        side.sheet(metric, subject.target).per_class.get(subject.class_name, math.nan)
        for side in (look.scorer.shared, look.scorer.paired)
    )
    tolerance = _class_tolerance(baseline, whole_tolerance)
    if abs(baseline - score) <= tolerance or not comparison.drop.value > tolerance + ROUNDING:
        return []
    p_value = min(comparison.drop.p_positive() * tests / CLASS_SHARE, 1)
    if p_value > ERROR_RATE or not (look.final or look.fails(comparison.beyond(tolerance), tests)):
        return []
    result = comparison.result("failed", f"beyond the tolerance of {tolerance:.3g} for this class")
    result.p_value, result.tolerance = p_value, tolerance
    return [result]


def _possibly_lost(
    looks: Looks, metric: Metric, condition: str, whole_tolerance: float, own: Container[GatedScore]
) -> list[GateResult]:
    """An unsettled result, until the drawn samples show that each class keeps its score.

    A class that they do not show, or that looks worse, thus gets the test of a full run.
    """
    look = looks.latest([condition])
    assert look.scorer.paired is not None and look.scorer.baseline is not None
    ours, theirs, all_theirs = (
        side.sheet(metric, condition)
        for side in (look.scorer.shared, look.scorer.paired, look.scorer.baseline)
    )

    def is_safe(name: str) -> bool:
        now, before, on_all = (side.per_class.get(name, 0) for side in (ours, theirs, all_theirs))
        tolerance = _class_tolerance(on_all, whole_tolerance)
        if on_all <= tolerance:  # it has too little to lose
            return True
        drawn = len(np.unique(theirs.class_members.get(name, [])))
        return drawn >= _ENOUGH_DRAWN and now > before / 2 and before - now <= tolerance

    whole = GatedScore(metric.name, condition, (condition,))
    doubtful = [
        str(subject.class_name)
        for subject in _supported(looks.latest([CLEAN]).scorer, metric, CLEAN)
        if replace(whole, class_name=subject.class_name) not in own
        and not is_safe(str(subject.class_name))
    ]
    if not doubtful:
        return []
    message = (
        f"The run stopped before it showed that {condition} does not lose {abridge(doubtful)}."
    )
    score = look.scorer.shared.resampled(metric, [condition])
    check = Check(_GATE, whole, default=True)
    result = check.result("inconclusive", message, score.estimate(), score.samples)
    result.settled = False
    return [result]
