"""Judges `min` and `max`, which compare a score itself with a limit."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from washboard.api.audit import CLEAN
from washboard.api.metric import PublishedBaseline
from washboard.errors import InputError
from washboard.results import Estimate, GateResult, Status
from washboard.scoring.checks import ROUNDING, Check, GatedScore, shown
from washboard.scoring.early_stopping import Looks
from washboard.scoring.scorer import Scorer
from washboard.scoring.summaries import summarise

_VERBS = {"passed": "meets", "failed": "misses", "inconclusive": "is not settled against"}


def judge_limits(looks: Looks, checks: Sequence[Check]) -> Iterator[GateResult]:
    for check in checks:
        if check.gate.min is not None:
            yield _judged(looks, check, check.gate.min, -1, len(checks))
        if check.gate.max is not None:
            yield _judged(looks, check, check.gate.max, 1, len(checks))


def _judged(looks: Looks, check: Check, limit: float, sign: int, tests: int) -> GateResult:
    """The verdict on one limit. `sign` is -1 for a minimum and 1 for a maximum."""
    subject, look = check.subject, looks.latest(check.subject.conditions)
    metrics = {metric.name: metric for metric in look.scorer.metrics}
    is_summary = subject.metric not in metrics
    if is_summary:
        score, samples = _summary(looks.scorer, check), len(look.scorer.cells)
    else:
        scorer = subject.within(look.scorer)
        figure = scorer.resampled(metrics[subject.metric], subject.conditions, subject.class_name)
        score, samples = figure.estimate(), figure.samples

    status: Status = "failed"
    if is_summary and not looks.scorer.run.complete:
        status = "inconclusive"
    elif not look.final:
        status = _on_a_part(looks, subject, limit, sign, tests)
    elif score.value is not None and sign * (score.value - limit) <= ROUNDING:
        status = "passed"
    message = (
        f"{subject} {'has' if score.value is None else 'is'} {shown(score)}{look.on_samples()}, "
        f"which {_VERBS[status]} the {'maximum' if sign > 0 else 'minimum'} {limit:g}."
    )
    result = check.result(status, message, score, samples)
    result.settled = status != "inconclusive"
    return result


def _summary(scorer: Scorer, check: Check) -> Estimate:
    name = scorer.run.manifest.published_baseline
    published = scorer.registry.get(PublishedBaseline, name)() if name else None
    members = [info for info in scorer.conditions if info.id in check.subject.conditions]
    summaries = summarise(scorer, members, published)
    if check.subject.metric not in summaries:
        raise InputError(f"The gate {check.gate} needs a baseline. Give one with --baseline.")
    return summaries[check.subject.metric]


def _on_a_part(looks: Looks, subject: GatedScore, limit: float, sign: int, tests: int) -> Status:
    """The verdict from the samples drawn so far."""
    look = looks.latest(subject.conditions)
    scorer, metric = subject.within(look.scorer), look.scorer.metric(subject.metric)
    figure = scorer.resampled(metric, subject.conditions, subject.class_name)
    # A metric such as mAP leans high on few samples. `clean`, which is whole, shows by how much.
    part, whole = (
        subject.within(source).resampled(metric, [CLEAN], subject.class_name).value
        for source in (look.scorer, looks.latest([CLEAN]).scorer)
    )
    lean = abs(part - whole)
    if not math.isfinite(figure.value + lean):
        return "inconclusive"
    excess = replace(figure, values=sign * (figure.values - limit) - lean)
    room = look.largest_change(metric, subject.conditions)
    allowed = look.allowance(figure, room, tight=False) + 2 * lean
    return look.status(excess, allowed, tests)
