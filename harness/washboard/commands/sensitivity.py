"""`sensitivity`."""

from pathlib import Path
from typing import Any, Unpack

from washboard.analysis.scale import scales_of
from washboard.analysis.sensitivity import STRENGTHS, Sensitivity, measure_curves
from washboard.commands.analysing import (
    open_study,
    require_between,
    write_analysis,
    write_json,
    write_suite,
)
from washboard.commands.options import SuiteOptions, prepare
from washboard.errors import InputError
from washboard.reports.sensitivity import LEVELS, sensitivity_page
from washboard.suite.conditions import Condition
from washboard.suite.suite import Suite, SuiteSource

_CURVES = "sensitivity.json"


def sensitivity(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    features: str | Path | None = None,
    levels: int = 5,
    score_only: bool = False,
    **options: Unpack[SuiteOptions],
) -> Sensitivity:
    """Rank perturbations by the drop in score for each unit of FID, and choose `levels` of each.

    `features` is a file of pytorch-fid's weights, or a timm model as `timm:NAME`. Resumes in `out`.
    """
    require_between("--levels", levels, 2, STRENGTHS)
    plan, settings = prepare(suite, options)
    scales, levels_only = scales_of(plan.suite)
    if len(plan.samples) < 2:
        raise InputError("FID needs at least 2 samples. Give more, or raise --limit.")
    from washboard.analysis.features import feature_probe

    probe = feature_probe(features, settings.device)
    opened = open_study("sensitivity", plan, settings, out, _CURVES, LEVELS)
    with probe.network.running(), opened as study:
        study.probe, folder = probe, study.folder.parent
        result = Sensitivity(
            clean=study.clean_results,
            folder=folder,
            network=probe.name,
            standard=features is None,
            score_only=score_only,
            curves=measure_curves(study, scales, levels, score_only=score_only),
            levels_only=levels_only,
        )
        description = f"The strengths that sensitivity analysis kept for {plan.suite.name}."
        write_suite(folder / LEVELS, plan.suite, options, description, _kept(plan.suite, result))
        write_analysis(folder, result, sensitivity_page(result))
        write_json(folder / _CURVES, result.by_perturbation())
    return result


def _kept(suite: Suite, result: Sensitivity) -> dict[str, list[dict[str, Any]]]:
    """The suite's scenarios at the kept strengths. What has levels only stays as it is."""

    def entry(condition: Condition) -> dict[str, Any]:
        written, curve = condition.as_written(), result.curves.get(condition.name)
        assert condition.perturbation is not None
        if curve and not condition.perturbation.levels_only:
            written.pop("levels", None)
            written["strengths"] = list(curve.kept)
        if condition.name == condition.perturbation.default_name():
            del written["as"]
        return written

    scenarios: dict[str, list[dict[str, Any]]] = {}
    for name, conditions in suite.scenarios.items():
        entries = [entry(condition) for condition in conditions]
        scenarios[name] = [one for at, one in enumerate(entries) if one not in entries[:at]]
    return scenarios
