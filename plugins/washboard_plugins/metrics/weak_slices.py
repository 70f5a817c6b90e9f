"""Finds, unasked, the values or ranges of a column that a condition hurts clearly more."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

import washboard as wb
from washboard.results import WeakSlice

_ERROR_RATE = 0.05  # over all slices and conditions together
_FEWEST_SAMPLES = 8
_MOST_TRIED, _MOST_NAMED = 30, 5
_CONDITIONS_TRIED = 3


class WeakSlices(wb.Audit):
    """Names a part of the samples that loses clearly more under a condition than the rest."""

    name = "weak_slices"

    def findings(self, evidence: wb.Evidence) -> Iterator[WeakSlice]:
        conditions = [info.id for info in evidence.conditions if info.id != wb.CLEAN]
        losses = _Losses.of(evidence, conditions)
        p_values = {
            name: losses.p_by_chance(part.samples)
            for name, part in (evidence.possible_slices if conditions else {}).items()
            if _FEWEST_SAMPLES <= len(part.samples) <= len(losses.values) - _FEWEST_SAMPLES
        }
        tests, found = len(p_values) * len(conditions), []
        for name in sorted(p_values, key=lambda name: p_values[name].min())[:_MOST_TRIED]:
            samples = evidence.possible_slices[name].samples
            for column in np.argsort(p_values[name], kind="stable")[:_CONDITIONS_TRIED]:
                p_value = p_values[name][column] * tests
                # That test takes a slice to be a random choice of samples. This one allows for
                # frames that are alike, and for a slice whose losses merely vary more.
                if p_value <= _ERROR_RATE:
                    second = evidence.p_higher(losses.values[:, column], samples)
                    p_value = max(p_value, second * tests)
                if p_value <= _ERROR_RATE:
                    own = losses.values[:, column]
                    found.append(_named(evidence, name, conditions[column], own, p_value))
                    break
        yield from sorted(found, key=lambda weak: weak.p_value)[:_MOST_NAMED]


@dataclass(frozen=True)
class _Losses:
    """How much worse than on its clean image each sample scores."""

    values: wb.Array
    """(samples, conditions); NaN where a sample has no score."""

    @classmethod
    def of(cls, evidence: wb.Evidence, conditions: list[str]) -> "_Losses":
        clean, sign = evidence.per_sample[wb.CLEAN], 1 if evidence.headline.higher_is_better else -1
        scores = np.reshape([evidence.per_sample[name] for name in conditions], (-1, len(clean)))
        with np.errstate(invalid="ignore"):
            losses = np.ascontiguousarray(sign * (clean - scores).T)
        return cls(np.where(np.isfinite(losses), losses, np.nan))

    def p_by_chance(self, samples: wb.Array) -> wb.Array:
        """For each condition, the chance that as many samples, drawn at random, lose as much.

        A normal tail would take a few rare, large losses for a pattern. So the sum is treated as a
        count of jumps, whose size is set by the losses' third and fourth moments.
        """
        from scipy.special import ndtr

        second, third, fourth = self._moments
        inside, total = self._known[samples].sum(axis=0), self._known.sum(axis=0)
        excess = self._centred[samples].sum(axis=0).clip(0)
        with np.errstate(invalid="ignore", divide="ignore"):
            variance = second * inside * (total - inside) / (total - 1)
            imbalance = 1 - 2 * inside / total
            heaviness = np.sqrt((fourth / second - 3 * second).clip(0))
            jump = np.maximum(third / second * imbalance, heaviness * np.abs(imbalance))
            growth = (jump * excess / variance).clip(1e-4)
            damping = 2 * ((1 + growth) * np.log1p(growth) - growth) / growth**2
            scores = excess * np.sqrt(damping / variance)
        enough = (np.minimum(inside, total - inside) >= _FEWEST_SAMPLES) & (second > 1e-12)
        return np.where(enough, ndtr(-scores), 1)

    @cached_property
    def _known(self) -> wb.Array:
        return ~np.isnan(self.values)

    @cached_property
    def _centred(self) -> wb.Array:
        return np.nan_to_num(self.values - self._mean(np.nan_to_num(self.values)))

    @cached_property
    def _moments(self) -> list[wb.Array]:
        squares = self._centred**2
        return [self._mean(power) for power in (squares, squares * self._centred, squares**2)]

    def _mean(self, values: wb.Array) -> wb.Array:
        return values.sum(axis=0) / self._known.sum(axis=0).clip(1)


def _named(
    evidence: wb.Evidence, name: str, condition: str, losses: wb.Array, p_value: float
) -> WeakSlice:
    part, metric = evidence.possible_slices[name], evidence.headline
    inside = losses[part.samples][~np.isnan(losses[part.samples])]
    loss, elsewhere = inside.mean(), np.nanmean(np.delete(losses, part.samples))
    unit = "points" if metric.unit == "%" else metric.unit
    return WeakSlice(
        slice=name,
        column=part.column,
        condition=condition,
        samples=len(inside),
        loss=loss,
        loss_elsewhere=elsewhere,
        p_value=p_value,
        message=(
            f"{condition} hurts clearly more where {part.description}. Scored one at a time, those "
            f"{len(inside):,} samples lose {loss:.1f} {unit} on average, and the others {elsewhere:.1f}."
        ),
    )
