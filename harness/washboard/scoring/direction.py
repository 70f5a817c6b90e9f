"""Notices a plugin's metric that is an error, but has not said that less of it is better."""

from contextlib import suppress

import numpy as np

from washboard.api.metric import Metric
from washboard.errors import InputError, PluginError
from washboard.scoring.scorer import Scorer

_CONDITIONS, _FEWEST_SCORES = 4, 10
_OPPOSED = -0.5  # a correlation


def require_right_direction(scorer: Scorer) -> None:
    """Refuse a metric that rises where the task's own gets worse, since every gate would pass."""
    task_metrics = scorer.task.default_metrics
    for metric in scorer.metrics:
        if not metric.needs_labels or type(metric) in task_metrics or _states_direction(metric):
            continue
        usual = task_metrics[0]()
        with suppress(PluginError):  # either may be unable to score single samples
            if _correlation(scorer, metric, usual) < _OPPOSED:
                raise InputError(
                    f"The metric {metric.name} rises on the samples where {usual.title or usual.name} "
                    "gets worse, so it looks like an error. Give its class `higher_is_better = False`, "
                    "or `higher_is_better = True` if more really is better."
                )


def _states_direction(metric: Metric) -> bool:
    classes = (cls for cls in type(metric).__mro__ if cls is not Metric)
    return metric.signed or any("higher_is_better" in vars(cls) for cls in classes)


def _correlation(scorer: Scorer, metric: Metric, usual: Metric) -> float:
    """Correlate single samples' scores under a few conditions, with more of `usual` as better."""
    conditions = list(scorer.cells.present)
    chosen = conditions[:: max(1, len(conditions) // _CONDITIONS)]
    scores = np.array(
        [[scorer.sheet(each, name).per_sample for name in chosen] for each in (metric, usual)]
    ).reshape(2, -1)
    scores = scores[:, np.isfinite(scores).all(axis=0)]
    if scores.shape[1] < _FEWEST_SCORES or not np.ptp(scores, axis=1).all():
        return 0
    return float(np.corrcoef(scores)[0, 1]) * (1 if usual.higher_is_better else -1)
