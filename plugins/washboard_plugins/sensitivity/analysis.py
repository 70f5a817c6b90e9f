"""Measures the curves of `sensitivity`, and writes what they show."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import washboard as wb
from washboard_plugins.analyses.scale import scales_of
from washboard_plugins.analyses.study import Study, open_study
from washboard_plugins.analyses.suites import write_json, write_suite
from washboard_plugins.sensitivity import features
from washboard_plugins.sensitivity.command import STRENGTHS, SensitivityCommand
from washboard_plugins.sensitivity.curves import Sensitivity, measure_curves
from washboard_plugins.sensitivity.report import LEVELS, sensitivity_page

_CURVES = "sensitivity.json"


def analyse(command: SensitivityCommand) -> Sensitivity:
    plan = command.plan()
    scales, levels_only = scales_of(plan.suite)
    with _opened(command, plan) as (study, network):
        folder = study.recorder.folder
        result = Sensitivity(
            clean=study.clean_results,
            folder=folder,
            network=network,
            standard=command.features is None,
            score_only=command.score_only,
            curves=measure_curves(study, scales, command.levels, score_only=command.score_only),
            levels_only=levels_only,
        )
        description = f"The strengths that sensitivity analysis kept for {plan.suite.name}."
        write_suite(folder / LEVELS, plan.suite, command, description, _kept(plan.suite, result))
        result.write(sensitivity_page(result, plan.suite))
        write_json(folder / _CURVES, result.by_perturbation())
    return result


def record_share(command: SensitivityCommand) -> Path:
    """A shard takes its share of the samples through every strength."""
    plan = command.plan()
    scales, _ = scales_of(plan.suite)
    share = command.part.positions(len(plan.samples))
    with _opened(command, plan) as (study, _):
        for scale in scales:
            study.record(scale.spread(STRENGTHS), share, scale.name)
    return study.recorder.folder


@contextmanager
def _opened(command: SensitivityCommand, plan: wb.Plan) -> Iterator[tuple[Study, str]]:
    """A study that records the frames' features, and the name of the network that gives them."""
    if len(plan.samples) < 2:
        raise wb.InputError("FID needs at least 2 samples. Give more, or raise --limit.")
    with (
        features.feature_probe(command.features, command.device) as probe,
        open_study(command, plan, _CURVES, LEVELS) as study,
    ):
        study.probe = probe
        yield study, probe.extractor.name


def _kept(suite: wb.Suite, result: Sensitivity) -> dict[str, list[dict[str, Any]]]:
    """The suite's scenarios at the kept strengths. What has levels only stays as it is."""

    def entry(condition: wb.Condition) -> dict[str, Any]:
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
        scenarios[name] = [
            written for at, written in enumerate(entries) if written not in entries[:at]
        ]
    return scenarios
