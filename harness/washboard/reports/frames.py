"""Finds the frames on which a model does worst, and draws them beside the baseline's answer."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.records import Ragged, Record
from washboard.arrays import Array
from washboard.errors import InputError, PluginError
from washboard.gallery import Focus, Picture
from washboard.reports import digest
from washboard.results import ConditionResult, GateResult, Results, Scored

if TYPE_CHECKING:
    from washboard.running.engine import Engine
    from washboard.scoring.scorer import Scorer


@dataclass(frozen=True)
class Frame:
    """One sample's own scores. Each is None where there is none."""

    index: int
    """Its place among the scorer's samples."""
    sample: str
    score: float | None
    clean: float | None
    baseline: float | None


def focus_of(results: Results, gate: GateResult) -> Focus:
    """The frames behind a gate's result. For a scenario, they are of its worst condition."""
    name = gate.metric if gate.metric in results.metrics else results.headline

    def merit(condition: str) -> float:
        part = _part(results.conditions[condition], gate)
        ours = part.scores.get(name, digest.NONE).value
        theirs = part.baseline.get(name, digest.NONE).value if gate.drop else 0
        if ours is None or theirs is None:
            return -np.inf if ours is None else np.inf
        metric = results.metrics[name]
        return digest.merit(ours, metric) - digest.merit(theirs, metric)

    members = results.scenarios[gate.target].conditions if gate.is_scenario else [gate.target]
    return Focus(
        condition=min(members, key=merit),
        metric=name,
        class_name=gate.class_name,
        slice=gate.slice,
        order="baseline" if gate.drop else "score",
    )


def worst_frames(scorer: "Scorer", focus: Focus) -> list[Frame]:
    """Every frame in focus, worst first. Ranked by a loss, only those that lost."""
    metric = scorer.metric(focus.metric)

    def scores_of(run: "Scorer | None", condition: str) -> Array:
        if run is None:
            return np.full(len(scorer.cells), np.nan)
        return run.sample_scores(
            condition, focus.metric, class_name=focus.class_name, slice_name=focus.slice
        )

    scores, clean = scores_of(scorer, focus.condition), scores_of(scorer, CLEAN)
    compared = scorer.compared([focus.condition])
    baseline = scores_of(scorer.paired if compared else None, focus.condition)
    if focus.order == "baseline" and not compared:
        raise InputError(
            f"The run has no baseline for {focus.condition}. Give it one with `washboard check`."
        )
    merit = digest.merit(scores, metric)
    if focus.order != "score":
        with np.errstate(invalid="ignore"):
            merit = merit - digest.merit(clean if focus.order == "clean" else baseline, metric)
        merit = np.where(merit < 0, merit, np.nan)
    order = np.lexsort([*reversed(_tie_breaks(scorer, focus)), merit])
    frames = []
    for index in order[~np.isnan(merit[order])].tolist():
        own_scores = _finite(scores[index]), _finite(clean[index]), _finite(baseline[index])
        frames.append(Frame(index, scorer.cells.ids[index], *own_scores))
    return frames


def draw_frames(
    engine: "Engine", scorer: "Scorer", name: str, frames: Sequence[Frame], side: int, budget: int
) -> list[Picture]:
    """Each frame under the condition `name`, in at most about `budget` characters an answer."""
    from washboard.running.pictures import draw_answer, draw_outcome

    [condition] = [known for known in engine.plan.suite.conditions if known.id == name]
    positions = engine.plan.positions
    task, theirs, pictures = engine.subject.task, scorer.paired, []
    for frame in frames:
        [[outcome]] = engine.outcomes([positions[frame.sample]], [condition], keep_scenes=True)
        picture = draw_outcome(task, outcome, side, budget, detailed=True)
        picture.score = frame.score
        truth = outcome.clean_label if outcome.label is None else outcome.label
        again = task.record(outcome.prediction, truth)
        picture.as_recorded = _alike(again, _record(scorer, name, frame.index))
        if theirs and theirs.cells.present[name][frame.index]:
            answer = theirs.task.prediction_in(_record(theirs, name, frame.index))
            picture.baseline = Picture(sample=frame.sample, image="")
            if answer is not None:
                picture.baseline = draw_answer(theirs.task, outcome, answer, side, budget)
            picture.baseline.score = frame.baseline
        pictures.append(picture)
    return pictures


def _part(result: ConditionResult, gate: GateResult) -> Scored:
    if gate.slice:
        return result.slices.get(gate.slice, result)
    return result.classes.get(gate.class_name or "", result)


def _tie_breaks(scorer: "Scorer", focus: Focus) -> list[Array]:
    """Of equal frames, the one with more objects is worse, and then the task's metrics decide."""
    members = scorer.sheet(scorer.metric(focus.metric), focus.condition).class_members
    owners = [samples for name, samples in members.items() if focus.class_name in (None, name)]
    objects = np.bincount(np.concatenate([np.zeros(0, int), *owners]), minlength=len(scorer.cells))
    keys = [-objects]
    if scorer.records(CLEAN).columns:
        for metric in (kind() for kind in scorer.task.default_metrics):
            with suppress(PluginError):  # it need not score single samples
                keys.append(digest.merit(scorer.sheet(metric, focus.condition).per_sample, metric))
    return keys


def _record(scorer: "Scorer", condition: str, index: int) -> Record:
    alone = scorer.cells.take(np.array([index]))
    columns = (
        alone.records(condition, scorer.task, labelled=True).columns
        or alone.records(condition, scorer.task, labelled=False).columns
    )
    return {
        name: column.values if isinstance(column, Ragged) else column[0]
        for name, column in columns.items()
    }


def _alike(ours: Record, theirs: Record) -> bool:
    """Whether two records agree, but for the rounding of another batch size or processor."""
    return all(
        np.shape(ours[name]) == np.shape(theirs[name])
        and np.allclose(ours[name], theirs[name], rtol=1e-2, atol=1e-2, equal_nan=True)
        for name in ours.keys() & theirs.keys()
        if np.asarray(ours[name]).dtype.kind in "biuf"
    )


def _finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
