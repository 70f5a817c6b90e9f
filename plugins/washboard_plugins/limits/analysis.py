"""Runs the searches of `limits`, and writes what they found."""

import washboard as wb
from washboard_plugins.analyses.scale import scales_of
from washboard_plugins.analyses.study import open_study
from washboard_plugins.analyses.suites import write_json, write_suite
from washboard_plugins.limits.command import LimitsCommand
from washboard_plugins.limits.mixtures import WORST, Ingredients, chain_of, worst_combination
from washboard_plugins.limits.report import WORST_SUITE, limits_page
from washboard_plugins.limits.search import STEPS, Limits, search_limits

_LIMITS = "limits.json"


def find_limits(command: LimitsCommand) -> Limits:
    plan = command.plan()
    scales, levels_only = scales_of(plan.suite)
    chain = chain_of(plan.suite) if command.budget else None
    with open_study(command, plan, _LIMITS, WORST_SUITE) as study:
        folder, searches = study.recorder.folder, search_limits(study, scales, command.drop)
        found = {search.scale.name: search.limit() for search in searches}
        earliest = sorted(
            found, key=lambda name: (found[name].share is None, found[name].share or 0)
        )
        shown = [
            wb.Condition(scale.name, scale.perturbation, found[scale.name].last.strength)
            for scale in scales
        ]
        result = Limits(
            clean=study.clean_results,
            folder=folder,
            drop=command.drop,
            limits={name: found[name] for name in earliest},
            levels_only=levels_only,
            gallery=study.gallery(shown),
        )
        ceilings = [(search.scale, search.held / STEPS) for search in searches if search.held]
        if any(scale.perturbation.adversarial for scale, _ in ceilings):
            # An attack cannot share a chain with a condition on clips.
            ceilings = [(scale, at) for scale, at in ceilings if not scale.perturbation.needs_clip]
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
