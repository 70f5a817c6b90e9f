"""A score's mean over some conditions, or the mean of its differences from other scores."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import chain
from typing import TypeAlias

import numpy as np

from washboard.api.metric import Metric
from washboard.scoring.resampled import Resampled, mean_of
from washboard.scoring.resampling import Resampling
from washboard.scoring.sheet import Sheet

Terms: TypeAlias = tuple[tuple[Sheet, ...], ...]
"""For each condition, its scores and, for a difference, those that they are compared with."""

_NOTABLE_WIDENING = 1.5


@dataclass(frozen=True, eq=False)
class Mean:
    """Gives the figure for the whole or for one class, with the allowance that its drift needs."""

    terms: Terms

    def of(self, class_name: str | None) -> Resampled:
        return self._mean([sheet.resampled(class_name) for (sheet,) in self.terms], class_name)

    def change(self, class_name: str | None) -> Resampled:
        """The first scores minus the second."""
        return self._mean([ours - theirs for ours, theirs in self._pairs(class_name)], class_name)

    def drop(self, class_name: str | None) -> Resampled:
        """How much worse the first scores are than the second."""
        drops = [_worse(self._metric, *pair) for pair in self._pairs(class_name)]
        return self._mean(drops, class_name)

    @property
    def _metric(self) -> Metric:
        return self.terms[0][0].metric

    def _pairs(self, class_name: str | None) -> list[tuple[Resampled, Resampled]]:
        return [
            (ours.resampled(class_name), other.resampled(class_name)) for ours, other in self.terms
        ]

    def _mean(self, figures: list[Resampled], class_name: str | None) -> Resampled:
        if not figures:
            return Resampled.missing("the baseline does not have it")
        scored = [figure for figure in figures if not figure.reason]
        # A warp may move a class out of every frame, but the whole must have every condition.
        if len(scored) < (len(figures) if class_name is None else 1):
            first = next(index for index, figure in enumerate(figures) if figure.reason)
            place = f"{self.terms[first][0].condition}: " if len(figures) > 1 else ""
            return Resampled.missing(f"{place}{figures[first].reason}")
        mean = mean_of(scored)
        if mean.resampling.in_order:
            mean = replace(mean, resampling=self._for_drift(mean.resampling, class_name))
        if self._one_layout:
            mean = replace(mean, resampling=replace(mean.resampling, doubt=self._one_layout))
        return mean

    def _for_drift(self, resampling: Resampling, class_name: str | None) -> Resampling:
        widening, doubt = self._suited.widening, self._suited.doubt
        between_runs = self.terms[0][0].cells is not self.terms[0][-1].cells
        if class_name is not None and between_runs and widening > _NOTABLE_WIDENING:
            # Widened by the whole's drift, a class's test could miss even its total loss.
            widening, doubt = 1, "the changes drift too much from frame to frame for an interval"
        return replace(resampling, widening=widening, doubt=doubt)

    @cached_property
    def _one_layout(self) -> str | None:
        """Why there is no interval, if the frames cannot show how much another draw would differ."""
        for sheet in chain.from_iterable(self.terms):
            if sheet.cells.run.manifest.has_one_layout(sheet.condition):
                return (
                    f"{sheet.condition} has one layout for the whole clip; an interval needs four "
                    "clips as groups, or `hold_still: false`"
                )
        return None

    @cached_property
    def _suited(self) -> Resampling:
        resampling = self.terms[0][0].resampling()
        if type(self._metric).per_sample is Metric.per_sample:
            return resampling
        with np.errstate(invalid="ignore"):
            series = [
                reduce(np.subtract, (sheet.per_sample for sheet in term)) for term in self.terms
            ]
            return resampling.suited_to(np.mean(series, axis=0))


def _worse(metric: Metric, score: Resampled, than: Resampled) -> Resampled:
    if metric.signed:
        score, than = (-figure if figure.value < 0 else figure for figure in (score, than))
        return score - than
    return than - score if metric.higher_is_better else score - than
