"""A run's results, as a pure function of its records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from washboard.api.audit import CLEAN, Audit, ConditionInfo
from washboard.api.metric import Metric, PublishedBaseline, Summary
from washboard.errors import Undefined
from washboard.scoring.baseline import require_complete
from washboard.scoring.resampling import DRAWS
from washboard.scoring.results import (
    BaselineInfo,
    ConditionResult,
    Estimate,
    Floor,
    MetricInfo,
    Results,
    ScenarioResult,
    Scored,
)
from washboard.scoring.scorer import Scorer
from washboard.scoring.summaries import summarise
from washboard.scoring.verdicts import gates_in_force, judge, overall
from washboard.tools.messages import abridge, blame


def score(scorer: Scorer, published: PublishedBaseline | None = None) -> Results:
    """Everything but the gates."""
    run, manifest, task = scorer.run, scorer.run.manifest, scorer.task
    info = {condition.id: condition for condition in scorer.conditions}
    conditions = {name: _condition(scorer, condition) for name, condition in info.items()}
    scenarios = {}
    for name, members in manifest.scenarios.items():
        scenarios[name] = ScenarioResult(**dict(_scored(scorer, members)), conditions=members)
        scenarios[name].scores |= summarise(scorer, [info[one] for one in members], published)
    used = {name for scenario in scenarios.values() for name in scenario.scores}
    baseline = published and BaselineInfo(name=published.name)
    if scorer.baseline:
        other = scorer.baseline.run.manifest
        label = manifest.baseline_name or scorer.baseline.run.path.name
        baseline = BaselineInfo(name=label, model=other.fingerprints.model)
    return Results(
        name=manifest.name,
        description=manifest.description,
        task=task.name,
        complete=run.complete,
        samples=len(run.finished),
        planned_samples=len(manifest.samples),
        metrics={metric.name: _info(metric) for metric in scorer.metrics},
        summaries={
            summary.name: summary.titles.get(task.name, summary.titles.get("*", summary.name))
            for summary in sorted(scorer.registry.all(Summary), key=lambda s: s.needs_baseline)
            if summary.name in used
        },
        baseline_summaries=[
            one.name
            for one in scorer.registry.all(Summary)
            if one.needs_baseline and one.name in used
        ],
        conditions=conditions,
        scenarios=scenarios,
        floor=_floor(scorer),
        baseline=baseline,
        findings=list(_findings(scorer, conditions, published)),
        resampling=f"95% intervals from {DRAWS} bootstrap draws: {scorer.resampling.description}.",
        seed=manifest.seed,
        device=manifest.device,
        suite=manifest.suite,
        fingerprints=manifest.fingerprints.model_dump(),
        versions=manifest.versions,
        folder=run.path,
    )


def gated(scorer: Scorer, results: Results) -> Results:
    """The results with the verdict of the gates that the run's manifest puts in force."""
    manifest = scorer.run.manifest
    if manifest.gates is None:
        return results
    gates = gates_in_force(
        manifest.gates,
        scorer.headline,
        has_baseline=scorer.baseline is not None,
        has_scenarios=bool(manifest.scenarios),
    )
    if gates:
        require_complete(scorer.run)
    judged = judge(scorer, results, gates)
    verdict = overall(judged, allow_inconclusive=manifest.allow_inconclusive)
    return results.model_copy(update={"gates": judged, "verdict": verdict})


def _info(metric: Metric) -> MetricInfo:
    title = metric.title or metric.name
    return MetricInfo(title=title, unit=metric.unit, higher_is_better=metric.higher_is_better)


def _scored(scorer: Scorer, members: Sequence[str]) -> Scored:
    scored = Scored(scores={})
    for metric in scorer.metrics:
        scored.scores[metric.name] = _estimate(scorer, metric, members)
        if other := scorer.paired:
            scored.baseline[metric.name] = _estimate(other, metric, members)
            change = scorer.mean(metric, members) - other.mean(metric, members)
            scored.change[metric.name] = scorer.resampling.estimate(change)
    return scored


def _estimate(scorer: Scorer, metric: Metric, members: Sequence[str]) -> Estimate:
    values = scorer.mean(metric, members)
    for member in members:
        if reason := scorer.reasons.get((metric.name, member)):
            return Estimate(reason=reason if len(members) == 1 else f"{member}: {reason}")
    return scorer.resampling.estimate(values, metric.unit)


def _condition(scorer: Scorer, condition: ConditionInfo) -> ConditionResult:
    per_class = {}
    for metric in scorer.metrics:
        records = scorer.records(condition.id, labelled=metric.needs_labels)
        with blame(f"The metric {metric.name} failed on {condition.id}"), suppress(Undefined):
            if classes := metric.per_class(records):
                per_class[metric.name] = classes
    return ConditionResult(
        **dict(_scored(scorer, [condition.id])),
        condition=condition,
        per_class=per_class,
        measures=scorer.measures(condition.id),
        invalid=int(records["invalid"].sum()) if "invalid" in records.columns else 0,
    )


def _floor(scorer: Scorer) -> Floor | None:
    clean = scorer.records(CLEAN)
    if not clean.columns or (floor := scorer.task.floor(clean)) is None:
        return None
    name, records = floor
    scores, once = {}, np.ones((1, len(records)))
    for metric in scorer.metrics:
        if metric.needs_labels:
            with blame(f"The metric {metric.name} failed on {name}"), suppress(Undefined):
                scores[metric.name] = float(metric.score(records, once)[0])
    return Floor(name=name, scores=scores)


def _findings(
    scorer: Scorer, conditions: dict[str, ConditionResult], published: PublishedBaseline | None
) -> Iterator[str]:
    yield from scorer.run.manifest.findings
    if (
        other := scorer.baseline
    ) and other.run.manifest.plugin_files != scorer.run.manifest.plugin_files:
        yield (
            "The suite's plugin files differ from the baseline's. If they now perturb differently, "
            "the changes are not the model's alone: update the baseline."
        )
    if (clean := scorer.records(CLEAN)).columns:
        with blame(f"The {scorer.task.name} task failed"):
            yield from scorer.task.findings(clean)
    if invalid := {name: one.invalid for name, one in conditions.items() if one.invalid}:
        yield (
            f"{sum(invalid.values()):,} predictions were not finite and count as wrong, under "
            f"{abridge(invalid)}."
        )
    for audit in scorer.registry.all(Audit):
        with blame(f"The audit {audit.name} failed"):
            yield from audit().findings(scorer)
    if published and published.caveat:
        yield published.caveat
