"""Searches mixtures of perturbations, each below its own limit, for the one that hurts most."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np
from pydantic import BaseModel, Field

import washboard as wb
from washboard.reports.page import Gallery
from washboard.results import Estimate
from washboard_plugins.analyses.scale import Scale
from washboard_plugins.analyses.study import Point, Study

Mixture: TypeAlias = tuple[tuple[int, float], ...]
"""In the order of application: an ingredient's index, and the share of its ceiling."""

WORST = "worst"
_SHARES = (0.5, 0.75, 1.0)
_OPENING = 0.3  # the share of the budget that goes on trying every ingredient
_ROUND, _PARENTS = 6, 6
_NOISE, _OPTIMISM = 0.05, 1.0


class Combination(BaseModel):
    steps: list[str]
    """The conditions, in the order of application."""
    evaluations: int
    searched: Point
    """On the half that chose it, which may overstate the harm."""
    held_back: Point
    held_back_clean: Estimate
    searched_samples: list[str]
    held_back_samples: list[str]
    gallery: Gallery = Field(default_factory=Gallery, exclude=True, repr=False)


@dataclass(frozen=True)
class Ingredients:
    """What mixtures are made from."""

    ceilings: Sequence[tuple[Scale, float]]
    """Each perturbation, with the furthest position on its scale at which the model held."""
    chain: type[wb.Perturbation]

    def steps(self, mixture: Mixture) -> list[wb.Condition]:
        chosen = ((*self.ceilings[index], share) for index, share in mixture)
        return [scale.at(share * ceiling) for scale, ceiling, share in chosen]

    def condition(self, mixture: Mixture, name: str | None = None) -> wb.Condition:
        steps = self.steps(mixture)
        links = [
            wb.PerturbationAt(step.perturbation, step.strength)
            for step in steps
            if step.perturbation
        ]
        plugin = self.chain.model_validate({"steps": links})
        name = name or "+".join(step.id for step in steps)
        return wb.Condition(name, plugin, plugin.standard_levels()[0], 1)


def chain_of(suite: wb.Suite) -> type[wb.Perturbation]:
    for cls in suite.plugins(wb.Perturbation):
        if vars(cls).get("chains"):
            return cls
    raise wb.InputError(
        "No installed perturbation chains others. Skip the mixtures with --budget 0."
    )


def halves(study: Study) -> tuple[list[int], list[int]]:
    """Alternate blocks or groups, so that near-duplicate frames stay on one side."""
    clusters = study.clusters
    sides = clusters % 2 if clusters.any() else np.arange(len(clusters)) * 2 // len(clusters)
    return np.flatnonzero(sides == 0).tolist(), np.flatnonzero(sides == 1).tolist()


def worst_combination(
    study: Study, ingredients: Ingredients, size: int, budget: int
) -> tuple[wb.Condition, Combination]:
    searching, holding = map(study.on, halves(study))
    points: dict[Mixture, Point] = {}

    def harm(mixtures: Sequence[Mixture]) -> list[float]:
        title = f"mixtures, {len(points)} of {budget} tried"
        conditions = [ingredients.condition(mixture) for mixture in mixtures]
        points.update(zip(mixtures, searching.points(conditions, title), strict=True))
        return [points[mixture].harm for mixture in mixtures]

    rng = np.random.default_rng(study.engine.plan.suite.seed)
    best = search_mixtures(harm, len(ingredients.ceilings), size, budget, rng)
    worst = ingredients.condition(best, WORST)
    (held_back,) = holding.points([worst], "the worst mixture")
    clean = holding.clean_results
    return worst, Combination(
        steps=[step.id for step in ingredients.steps(best)],
        evaluations=len(points),
        searched=points[best],
        held_back=held_back,
        held_back_clean=next(iter(clean.conditions.values())).scores[clean.headline],
        searched_samples=searching.engine.plan.ids,
        held_back_samples=holding.engine.plan.ids,
        gallery=holding.gallery([worst]),
    )


def search_mixtures(
    harm: Callable[[Sequence[Mixture]], Sequence[float]],
    count: int,
    size: int,
    budget: int,
    rng: wb.Rng,
) -> Mixture:
    """Bayesian optimisation over mixtures of up to `size` of `count` ingredients.

    After an opening that tries each ingredient equally often, a Gaussian process picks among the
    neighbours of the most harmful mixtures so far.
    """
    size = min(size, count)
    tried: dict[Mixture, float] = {}
    batch = _opening(count, size, math.ceil(budget * _OPENING), rng)
    while batch:
        tried.update(zip(batch, harm(batch), strict=True))
        parents = sorted(tried, key=tried.__getitem__, reverse=True)[:_PARENTS]
        if tried[parents[0]] == math.inf:
            break
        near = {mixture for parent in parents for mixture in _neighbours(parent, count, size)}
        batch = _promising(sorted(near - tried.keys()), tried, min(_ROUND, budget - len(tried)))
    return max(tried, key=tried.__getitem__)


def _opening(count: int, size: int, wanted: int, rng: wb.Rng) -> list[Mixture]:
    """Shuffle the ingredients and deal them all out into mixtures, again and again."""
    mixtures: list[Mixture] = []
    for _ in range(wanted):
        order = rng.permutation(count).tolist() * 2  # the last mixture is filled from the start
        for start in range(0, count, size):
            mixtures.append(tuple((ingredient, 1.0) for ingredient in order[start : start + size]))
    return list(dict.fromkeys(mixtures))[:wanted]


def _neighbours(mixture: Mixture, count: int, size: int) -> Iterator[Mixture]:
    """The mixtures in which one ingredient is swapped, weakened, moved, dropped or added."""
    unused = [(ingredient, 1.0) for ingredient in range(count) if ingredient not in dict(mixture)]
    for at, (ingredient, _) in enumerate(mixture):
        before, after = mixture[:at], mixture[at + 1 :]
        for member in (*unused, *((ingredient, share) for share in _SHARES)):
            yield (*before, member, *after)
        for place in range(len(mixture)):
            rest = (*before, *after)
            yield (*rest[:place], mixture[at], *rest[place:])
        if len(mixture) > 2:
            yield (*before, *after)
    if len(mixture) < size:
        yield from ((*mixture, member) for member in unused)


def _promising(
    untried: Sequence[Mixture], tried: dict[Mixture, float], count: int
) -> list[Mixture]:
    """Those with the highest upper bound on their harm, each taken as known for the next."""
    prior, known = _kernel([*tried, *untried]), len(tried)
    harms = np.array(list(tried.values()))
    gain = np.linalg.solve(prior[:known, :known] + _NOISE * np.eye(known), prior[:known, known:])
    mean = (harms - harms.mean()) / (harms.std() or 1) @ gain
    covariance = prior[known:, known:] - prior[known:, :known] @ gain
    chosen = []
    for _ in range(min(count, len(untried))):
        at = int(np.argmax(mean + _OPTIMISM * np.sqrt(covariance.diagonal().clip(0))))
        covariance -= np.outer(covariance[at], covariance[at]) / (covariance[at, at] + _NOISE)
        mean[at] = -np.inf
        chosen.append(untried[at])
    return chosen


def _kernel(mixtures: Sequence[Mixture]) -> wb.Array:
    """Mixtures are alike if they share ingredients, pairs of them, and the order within pairs."""
    columns: dict[object, wb.Array] = {}
    for row, mixture in enumerate(mixtures):
        terms: dict[object, float] = {"any": 1.0, **dict(mixture)}
        for (first, a), (second, b) in combinations(mixture, 2):
            terms[first, second] = terms[frozenset((first, second))] = a * b / 2
        for term, value in terms.items():
            columns.setdefault(term, np.zeros(len(mixtures)))[row] = value
    features = np.array(list(columns.values()))
    return np.asarray(features.T @ features / 3)
