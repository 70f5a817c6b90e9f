"""The scores of a condition or a scenario as results hold them: whole, by class and by slice."""

import math
from collections.abc import Sequence

from washboard.api.audit import CLEAN, ConditionInfo
from washboard.api.metric import Metric
from washboard.results import ClassResult, ConditionResult, Scored
from washboard.scoring.scorer import Scorer


def condition_result(scorer: Scorer, condition: ConditionInfo) -> ConditionResult:
    name = condition.id
    whole, by_class = scored(scorer, [name]), classes(scorer, [name])
    per_class = {metric.name: scorer.sheet(metric, name).per_class for metric in scorer.metrics}
    records = scorer.records(name, labelled=scorer.metrics[-1].needs_labels)
    return ConditionResult(
        **dict(whole),
        classes=by_class,
        slices=sliced(scorer, [name]),
        condition=condition,
        per_class={metric: scores for metric, scores in per_class.items() if scores},
        measures=scorer.measures(name),
        invalid=int(records["invalid"].sum()) if "invalid" in records.columns else 0,
    )


def scored(scorer: Scorer, conditions: Sequence[str]) -> Scored:
    """Each metric's mean over some conditions."""
    counts = {name: len(scorer.cells.samples(name)) for name in conditions}
    result = Scored(scores={}, samples=min(counts.values(), default=0))
    result.compared = min(
        (len(scorer.shared.cells.samples(name)) for name in scorer.compared(conditions)), default=0
    )
    for metric in scorer.metrics:
        _fill(result, scorer, metric, conditions)
        figures = {name: scorer.resampled(metric, [name]) for name in conditions}
        left_out = [
            counts[name] - figures[name].samples for name in counts if not figures[name].reason
        ]
        if any(left_out):
            result.left_out[metric.name] = max(left_out)
    return result


def sliced(scorer: Scorer, conditions: Sequence[str]) -> dict[str, Scored]:
    return {name: scored(scorer.sliced(name), conditions) for name in scorer.slices}


def classes(scorer: Scorer, conditions: Sequence[str]) -> dict[str, ClassResult]:
    """Each labelled class's mean over some conditions."""
    metric = scorer.class_metric
    if metric is None or not conditions:
        return {}
    results = {}
    counts = scorer.class_counts(metric, conditions[0] if len(conditions) == 1 else CLEAN)
    for name, count in counts.items():
        result = ClassResult(scores={}, count=count)
        result.samples = scorer.resampled(metric, conditions, name).samples
        _fill(result, scorer, metric, conditions, name)
        if result.change:
            result.compared = scorer.change(metric, conditions, name).samples
        if list(conditions) != [CLEAN]:
            result.loss = scorer.loss(metric, conditions, name).estimate()
        results[name] = result
    return results


def ranked_classes(scorer: Scorer) -> dict[str, ClassResult]:
    """The classes over every perturbed condition, by the least that each surely loses."""
    perturbed = [condition.id for condition in scorer.conditions if condition.id != CLEAN]
    results = classes(scorer, perturbed)

    def sure_loss(name: str) -> tuple[float, int]:
        loss = results[name].loss
        return -math.inf if loss is None or loss.low is None else loss.low, results[name].count

    return {name: results[name] for name in sorted(results, key=sure_loss, reverse=True)}


def _fill(
    result: Scored,
    scorer: Scorer,
    metric: Metric,
    conditions: Sequence[str],
    class_name: str | None = None,
) -> None:
    result.scores[metric.name] = scorer.resampled(metric, conditions, class_name).estimate()
    compared = scorer.compared(conditions)
    if scorer.paired and compared:
        result.baseline[metric.name] = scorer.paired.resampled(
            metric, compared, class_name
        ).estimate()
        result.change[metric.name] = scorer.change(metric, conditions, class_name).estimate()
