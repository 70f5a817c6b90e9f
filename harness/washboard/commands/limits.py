"""`limits`."""

import math
from pathlib import Path
from typing import Unpack

from washboard.analysis.limits import STEPS, Limits, search_limits
from washboard.analysis.mixtures import WORST, Pantry, chain_of, worst_combination
from washboard.analysis.scale import scales_of
from washboard.commands.analysing import (
    open_study,
    require_between,
    write_analysis,
    write_json,
    write_suite,
)
from washboard.commands.options import SuiteOptions, prepare
from washboard.errors import InputError
from washboard.reports.limits import WORST_SUITE, limits_page
from washboard.suite.conditions import Condition
from washboard.suite.suite import SuiteSource

_LIMITS = "limits.json"


def limits(
    suite: SuiteSource,
    *,
    drop: float,
    out: str | Path | None = None,
    budget: int = 100,
    mix: int = 3,
    **options: Unpack[SuiteOptions],
) -> Limits:
    """Find the weakest strength of each perturbation that costs `drop` of the headline score.

    Then try `budget` mixtures of up to `mix` of them, each below its limit, for the one that hurts
    most. Resumes in `out`.
    """
    if not 0 < drop < math.inf:
        raise InputError(f"--drop {drop:g}: give a number above 0, in the headline score's unit.")
    require_between("--budget", budget, 0, 1000)
    require_between("--mix", mix, 2, 8)
    plan, settings = prepare(suite, options)
    scales, levels_only = scales_of(plan.suite)
    chain = chain_of(plan.suite.registry) if budget else None
    with open_study("limits", plan, settings, out, _LIMITS, WORST_SUITE) as study:
        folder, searches = study.folder.parent, search_limits(study, scales, drop)
        found = {search.scale.name: search.limit() for search in searches}
        shown = [Condition(s.name, s.perturbation, found[s.name].last.strength) for s in scales]
        result = Limits(
            clean=study.clean_results,
            folder=folder,
            drop=drop,
            limits=dict(sorted(found.items(), key=lambda p: (p[1].share is None, p[1].share or 0))),
            levels_only=levels_only,
            gallery=study.gallery(shown),
        )
        ingredients = [(search.scale, search.held / STEPS) for search in searches if search.held]
        if chain is None:
            result.not_searched = "the budget is 0"
        elif len(ingredients) < 2:
            result.not_searched = "fewer than 2 perturbations have a strength below their limit"
        elif len(plan.samples) < 2:
            result.not_searched = "one sample cannot be halved"
        else:
            worst, result.worst = worst_combination(study, Pantry(ingredients, chain), mix, budget)
            description = f"The worst mixture found for {plan.suite.name}."
            scenarios = {WORST: [worst.as_written()]}
            write_suite(folder / WORST_SUITE, plan.suite, options, description, scenarios)
        if result.worst is None:
            (folder / WORST_SUITE).unlink(missing_ok=True)
        write_analysis(folder, result, limits_page(result))
        write_json(folder / _LIMITS, result.by_perturbation())
    return result
