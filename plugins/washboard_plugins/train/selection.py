"""Chooses the weights to hand back: the trained ones, an average with the original, or none."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from torch import Tensor

import washboard as wb
from washboard_plugins.train.log import ALLOWED_COST, COSTLY, Average, Log
from washboard_plugins.train.validation import Validator

Weights = Mapping[str, Tensor]

_SHARES = (1, 0.85, 0.7, 0.6, 0.5, 0.4, 0.3, 0.15)
_CHANCE = 0.05


def copied(weights: Weights) -> dict[str, Tensor]:
    return {name: tensor.detach().clone() for name, tensor in weights.items()}


def averaged(original: Weights, trained: Weights, share: float) -> dict[str, Tensor]:
    """The weights `share` of the way from the original to the trained (Wortsman et al. 2022)."""
    if share in (0, 1):
        return dict(trained if share else original)
    result = {}
    for name, start in original.items():
        end = trained[name].to(start.device)
        # A buffer that training left alone may hold infinities, which have no average.
        moved = start.is_floating_point() and not start.equal(end)
        result[name] = start.lerp(end, share) if moved else end
    return result


@dataclass(frozen=True)
class Selection:
    log: Log
    load: Callable[[float], None]
    """Gives the validated model the average that has this share of the trained weights."""
    on_basis: Validator
    on_clean: Validator
    """It has more samples, since a clean score costs little and a small loss must show."""

    def averages(self) -> list[Average]:
        """Score the original, and then ever more cautious averages while those get better."""
        self.load(0)
        original_draws = self.on_clean.clean_draws()
        original = Average(share=0, clean=original_draws[0], perturbed=self.log.rounds[0].perturbed)
        tried, sign = [original], self.log.sign
        for share in _SHARES:
            self.load(share)
            draws = self.on_clean.clean_draws()
            average = Average(share=share, clean=draws[0], perturbed=self._perturbed(share))
            fault = self._fault(average, original, costs=sign * (original_draws - draws))
            previous = tried[-1]
            tried.append(average.model_copy(update={"fault": fault}))
            if previous.acceptable and (fault or sign * average.overall <= sign * previous.overall):
                break
        return tried

    def _perturbed(self, share: float) -> float:
        if share == 1:
            return self.log.last.perturbed
        scores = self.on_basis.scores()
        return fmean([score for name, score in scores.items() if name != wb.CLEAN] or [np.nan])

    def _fault(self, average: Average, original: Average, costs: wb.Array) -> str:
        """Why an average may not replace the original. `costs` are the clean score's, resampled."""
        sign = self.log.sign
        if not sign * average.perturbed > sign * original.perturbed:
            return "did no better under the basis"
        if not self.log.labelled_validation:  # any changed clean answer would count as a cost
            return ""
        allowed = ALLOWED_COST if self.log.unit == "%" else 0
        resampled = costs[1:][~np.isnan(costs[1:])]
        if costs[0] > allowed and np.quantile(resampled, _CHANCE, method="lower") > 0:
            return COSTLY
        if not sign * average.overall > sign * original.overall:
            return "lost more on clean images than they gained"
        return ""
