"""How much of what a scenario cost the model a training won back."""

import washboard as wb
from washboard.results import Estimate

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
