"""Runs the searches of `limits`, and writes what they found."""

import math
from collections.abc import Sequence
from pathlib import Path

import washboard as wb
from washboard_plugins.analyses.scale import Scale, scales_of
from washboard_plugins.analyses.study import open_study
from washboard_plugins.analyses.suites import write_json, write_suite
from washboard_plugins.limits.command import LimitsCommand
from washboard_plugins.limits.mixtures import WORST, Ingredients, chain_of, worst_combination
from washboard_plugins.limits.report import WORST_SUITE, limits_page
from washboard_plugins.limits.search import STEPS, Limit, Limits, Search, search_limits

_LIMITS = "limits.json"


def find_limits(command: LimitsCommand) -> Limits:
    plan = command.plan()
    scales, levels_only = scales_of(plan.suite)
    chain = chain_of(plan.suite) if command.budget else None
    with open_study(command, plan, _LIMITS, WORST_SUITE) as study:
        folder, searches = study.recorder.folder, search_limits(study, scales, command.drop)
        found = {search.scale.name: search.limit() for search in searches}
        shown = [
            wb.Condition(scale.name, scale.perturbation, found[scale.name].last.strength)
            for scale in scales
        ]
        result = Limits(
            clean=study.clean_results,
            folder=folder,
            drop=command.drop,
            limits=_earliest_first(found),
            levels_only=levels_only,
            gallery=study.gallery(shown),
        )
        ceilings = _ceilings(searches)
        if chain is None:
            result.not_searched = "the budget is 0"
        elif len(ceilings) < 2:
            result.not_searched = "fewer than 2 perturbations have a strength below their limit"
        elif len(plan.samples) < 2:
            result.not_searched = "one sample cannot be halved"
        else:
            ingredients = Ingredients(ceilings, chain)
            worst, result.worst = worst_combination(study, ingredients, command.mix, command.budget)
            description = f"The worst mixture found for {plan.suite.name}."
            scenarios = {WORST: [worst.as_written()]}
            write_suite(folder / WORST_SUITE, plan.suite, command, description, scenarios)
        if result.worst is None:
            (folder / WORST_SUITE).unlink(missing_ok=True)
        result.write(limits_page(result, plan.suite))
        write_json(folder / _LIMITS, result.by_perturbation())
    return result


def search_share(command: LimitsCommand) -> Path:
    """A shard takes whole perturbations, since each step of a search needs all the samples."""
    plan = command.plan()
    scales, _ = scales_of(plan.suite)
    with open_study(command, plan) as study:
        search_limits(study, command.share(scales), command.drop)
    return study.recorder.folder


def _earliest_first(limits: dict[str, Limit]) -> dict[str, Limit]:
    def share(name: str) -> float:
        found = limits[name].share
        return math.inf if found is None else found

    return {name: limits[name] for name in sorted(limits, key=share)}


def _ceilings(searches: Sequence[Search]) -> list[tuple[Scale, float]]:
    """Each perturbation that can join a mixture, with the furthest position that held."""
    ceilings = [(search.scale, search.held / STEPS) for search in searches if search.held]
    if any(scale.perturbation.adversarial for scale, _ in ceilings):
        # An attack cannot share a chain with a condition on clips.
        return [(scale, at) for scale, at in ceilings if not scale.perturbation.needs_clip]
    return ceilings
