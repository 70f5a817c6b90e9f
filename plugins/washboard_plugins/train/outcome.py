"""What a training won back, what it cost, and whether its weights are handed back."""

import washboard as wb
from washboard.results import Estimate
from washboard_plugins.train.log import ALLOWED_COST, Log

_SMALLEST_LOSS = 1


def recovered_share(after: wb.Results, scenario: str) -> Estimate:
    """In percent: the mean gain over the baseline, over the baseline's drop from its clean score."""
    metric, scored = after.headline, after.scenarios[scenario]
    clean = after.conditions[wb.CLEAN].baseline[metric].value
    before, gain = scored.baseline[metric].value, scored.change[metric].value
    if clean is None or before is None or gain is None:
        return Estimate(reason="a score is missing")
    sign = 1 if after.metrics[metric].higher_is_better else -1
    if sign * (clean - before) < _SMALLEST_LOSS:
        return Estimate(reason="the scenario had cost under 1 point")
    return Estimate(value=100 * gain / (clean - before))


def clean_cost(after: wb.Results | None) -> str | None:
    """A sentence on the clean test score, if it fell by more than is allowed and than chance."""
    if after is None:
        return None
    metric, change = (
        after.metrics[after.headline],
        after.conditions[wb.CLEAN].change[after.headline],
    )
    if change.value is None or change.low is None or change.high is None:
        return None
    sign = 1 if metric.higher_is_better else -1
    allowed = ALLOWED_COST if metric.unit == "%" else 0
    if sign * change.value >= -allowed or change.low <= 0 <= change.high:
        return None
    return f"On clean test images, {metric.title} got worse by {abs(change.value):.1f}."


def refusal(log: Log, after: wb.Results | None) -> str | None:
    """Why no weights are handed back, if none are."""
    if not log.share:
        faults = dict.fromkeys(average.fault for average in log.averages if average.fault)
        return (
            "The original model is still the best, so no weights were written. On validation data, "
            f"the trained weights and each of their averages with it {', or '.join(faults)}. Try "
            "more --steps, more images, or a lower --learning-rate."
        )
    # Without labels, validation could not see a cost, so the test is the only guard.
    cost = clean_cost(after)
    if cost and log.averages and not log.labelled_validation:
        return (
            f"{cost} So no weights were kept. Give `train.validation` with labels, and the "
            "training can choose weights that cost less."
        )
    return None
