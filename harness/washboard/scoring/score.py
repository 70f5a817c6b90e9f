"""A run's results, as a pure function of its records."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from washboard.api.audit import CLEAN, Audit
from washboard.api.metric import Metric, PublishedBaseline, Summary
from washboard.api.plugin import summary_of
from washboard.errors import Undefined
from washboard.results import (
    BaselineInfo,
    ConditionResult,
    Evaluations,
    Floor,
    MetricInfo,
    Results,
    ScenarioResult,
    SliceInfo,
    WeakSlice,
)
from washboard.scoring.baseline import pairing, require_same_truth
from washboard.scoring.direction import require_right_direction
from washboard.scoring.resampling import DRAWS
from washboard.scoring.scorer import Scorer
from washboard.scoring.summaries import summarise
from washboard.scoring.tables import classes, condition_result, ranked_classes, scored, sliced
from washboard.tools.messages import abridge, blame


def score(scorer: Scorer, published: PublishedBaseline | None = None) -> Results:
    """Everything but the gates."""
    run, manifest, task = scorer.run, scorer.run.manifest, scorer.task
    require_same_truth(scorer)
    info = {condition.id: condition for condition in scorer.conditions}
    conditions = scorer.for_each_condition(lambda name: condition_result(scorer, info[name]))
    require_right_direction(scorer)
    scenarios = {}
    for name, members in manifest.scenarios.items():
        scenarios[name] = ScenarioResult(
            **dict(scored(scorer, members)),
            classes=classes(scorer, members),
            slices=sliced(scorer, members),
            conditions=members,
        )
        scenarios[name].scores |= summarise(scorer, [info[key] for key in members], published)
    used = {name for scenario in scenarios.values() for name in scenario.scores}
    summaries = [summary for summary in scorer.registry.all(Summary) if summary.name in used]
    summaries.sort(key=lambda summary: summary.needs_baseline)
    findings = list(_findings(scorer, conditions, published))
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
        evaluations=Evaluations(**manifest.evaluations),
        metrics={metric.name: _info(scorer, metric) for metric in scorer.metrics},
        summaries={
            summary.name: summary.titles.get(task.name, summary.titles.get("*", summary.name))
            for summary in summaries
        },
        baseline_summaries=[summary.name for summary in summaries if summary.needs_baseline],
        summary_descriptions={summary.name: summary_of(summary) for summary in summaries},
        conditions=conditions,
        scenarios=scenarios,
        class_metric=scorer.class_metric and scorer.class_metric.name,
        classes=ranked_classes(scorer),
        slices={
            name: SliceInfo(
                column=part.column, description=part.description, samples=len(part.samples)
            )
            for name, part in scorer.slices.items()
        },
        weak_slices=[finding for finding in findings if isinstance(finding, WeakSlice)],
        floor=_floor(scorer),
        baseline=baseline,
        pairing=scorer.baseline and pairing(scorer.baseline.run.manifest, manifest),
        findings=[finding for finding in findings if isinstance(finding, str)],
        resampling=f"95% intervals from {DRAWS} bootstrap draws: {scorer.resampling.description}.",
        seed=manifest.seed,
        device=manifest.device,
        suite=manifest.suite,
        fingerprints=manifest.fingerprints.model_dump(),
        versions=manifest.versions,
        folder=run.path,
    )


def _info(scorer: Scorer, metric: Metric) -> MetricInfo:
    return MetricInfo(
        title=metric.title_for(scorer.records(CLEAN, labelled=metric.needs_labels)),
        unit=metric.unit,
        higher_is_better=metric.higher_is_better,
        signed=metric.signed,
        description=metric.describe(scorer.task),
    )


def _floor(scorer: Scorer) -> Floor | None:
    clean = scorer.records(CLEAN)
    floor = scorer.task.floor(clean) if clean.columns else None
    if floor is None:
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
) -> Iterator[str | WeakSlice]:
    yield from scorer.run.manifest.findings
    baseline = scorer.baseline
    if baseline and baseline.run.manifest.plugin_files != scorer.run.manifest.plugin_files:
        yield (
            "The suite's plugin files differ from the baseline's. If they now perturb differently, "
            "the changes are not the model's alone: update the baseline."
        )
    clean = scorer.records(CLEAN)
    if clean.columns:
        with blame(f"The {scorer.task.name} task failed"):
            yield from scorer.task.findings(clean)
    invalid = {name: result.invalid for name, result in conditions.items() if result.invalid}
    if invalid:
        yield (
            f"{sum(invalid.values()):,} predictions were not finite and count as wrong, under "
            f"{abridge(invalid)}."
        )
    for name, part in scorer.slices.items():
        if part.absent:
            yield f"The slice {name} lists {abridge(part.absent)}, which no sample has. Check it."
        elif not len(part.samples):
            yield f"The slice {name} holds no sample, so nothing was tested there."
    for audit in scorer.registry.all(Audit):
        with blame(f"The audit {audit.name} failed"):
            yield from audit().findings(scorer)
    if published and published.caveat:
        yield published.caveat
