"""Draws the example and the worst samples of each condition, for the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.task import Task
from washboard.arrays import Array, Image
from washboard.gallery import MAX_BYTES, ConditionPictures, Gallery, Picture
from washboard.running.engine import Engine
from washboard.running.outcome import Outcome
from washboard.suite.conditions import Condition
from washboard.tools.messages import blame
from washboard.tools.parallel import in_parallel
from washboard.tools.thumbnails import data_uri, thumbnail

_MOST_CONDITIONS = 150
_SAMPLES_PER_WORST = 100  # each picture is evaluated anew, which must stay a small share of a run
_LONG_SIDE, _CROWDED_LONG_SIDE, _CROWDED = 480, 320, 150
_CONDITIONS_IN_JOB = 16

Job = tuple[int, Sequence[Condition]]


def draw_gallery(
    engine: Engine, per_sample: Mapping[str, Array], most_bytes: int = MAX_BYTES
) -> Gallery:
    """Draw a run's pictures. `per_sample` holds each condition's headline score for each sample."""
    example, worst = _choose(per_sample, engine.plan.metrics[0].higher_is_better)
    wanted: dict[int, set[str]] = defaultdict(lambda: {CLEAN})
    for condition, positions in worst.items():
        for position in (example, *positions):
            wanted[position].add(condition)
    count = sum(map(len, wanted.values()))
    side = _CROWDED_LONG_SIDE if count > _CROWDED else _LONG_SIDE
    budget = most_bytes // (count + len(wanted))

    def draw(job: Job) -> Iterator[tuple[tuple[str, int], Picture]]:
        position, conditions = job
        for batch in engine.outcomes([position], conditions, keep_scenes=True):
            for outcome in batch:
                name = outcome.condition.id
                detailed = position in (worst[name] or [example])
                picture = draw_outcome(
                    engine.subject.task, outcome, side, budget, detailed=detailed
                )
                score = per_sample[name][position]
                picture.score = float(score) if np.isfinite(score) else None
                yield (name, position), picture

    drawn = dict(in_parallel(draw, _jobs(engine, wanted), engine.workers))
    return Gallery(
        conditions={
            name: ConditionPictures(
                example=drawn[name, example], worst=[drawn[name, at] for at in positions]
            )
            for name, positions in worst.items()
        },
        clean={
            engine.plan.ids[position]: drawn[CLEAN, position].model_copy(update={"details": {}})
            for position in wanted
        },
    )


def draw_outcome(
    task: Task, outcome: Outcome, side: int, budget: int, *, detailed: bool = False
) -> Picture:
    """Draw the model's answer, any unrounded change and, if `detailed`, the task's details."""
    assert outcome.scene is not None
    frame, scale = _frame(outcome, side)
    details: Mapping[str, Image] = {}
    if detailed and outcome.label is not None:
        with blame(f"Drawing {outcome} failed"):
            details = task.details(frame.copy(), scale, outcome.label, outcome.prediction)
    delta = outcome.scene.delta
    peak = 0 if delta is None else float(np.abs(delta).max())
    budget //= 1 + len(details) + bool(peak)
    picture = _drawn_on(frame, scale, task, outcome, outcome.prediction, budget)
    picture.details = {caption: data_uri(image, budget) for caption, image in details.items()}
    if delta is not None and peak:
        magnified = np.rint(127.5 + 127.5 / peak * delta).astype(np.uint8)
        fitted = cv2.resize(magnified, frame.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        picture.change, picture.magnification = data_uri(fitted, budget), 0.5 / peak
    return picture


def draw_answer(task: Task, outcome: Outcome, prediction: Any, side: int, budget: int) -> Picture:
    """Draw any model's prediction on an outcome's frame."""
    return _drawn_on(*_frame(outcome, side), task, outcome, prediction, budget)


def _drawn_on(
    frame: Image, scale: float, task: Task, outcome: Outcome, prediction: Any, budget: int
) -> Picture:
    with blame(f"Drawing {outcome} failed"):
        drawn = task.draw(frame, scale, outcome.label, prediction)
        return Picture.model_validate(
            {
                "sample": outcome.sample,
                "caption": task.caption(outcome.label, prediction),
                "key": task.key(outcome.label, prediction),
                "image": data_uri(drawn, budget),
            }
        )


def _frame(outcome: Outcome, side: int) -> tuple[Image, float]:
    """A copy to draw on, and its scale. A small frame is enlarged, so that lines stay sharp."""
    assert outcome.scene is not None
    pixels = outcome.scene.pixels()
    times = side // max(pixels.shape[:2])
    if side <= _LONG_SIDE or times < 2:
        return thumbnail(pixels, side)
    return cv2.resize(pixels, None, fx=times, fy=times, interpolation=cv2.INTER_NEAREST), times


def _jobs(engine: Engine, wanted: Mapping[int, set[str]]) -> list[Job]:
    """The example, which is under every condition, is split so that it does not hold up one core."""
    jobs: list[Job] = []
    for position, names in sorted(wanted.items()):
        chosen = [condition for condition in engine.plan.suite.conditions if condition.id in names]
        starts = range(0, len(chosen), _CONDITIONS_IN_JOB)
        jobs += [(position, chosen[start : start + _CONDITIONS_IN_JOB]) for start in starts]
    return jobs


def _choose(
    per_sample: Mapping[str, Array], higher_is_better: bool
) -> tuple[int, dict[str, list[int]]]:
    """Choose a sample that goes well when clean, and those that lose most under each condition."""
    sign = 1.0 if higher_is_better else -1.0
    clean = sign * per_sample[CLEAN]
    ranked = np.argsort(-clean, kind="stable")
    example = int(ranked[len(ranked) // 4])
    with np.errstate(invalid="ignore"):
        gains = {name: sign * per_sample[name] - clean for name in per_sample if name != CLEAN}
    count = min(1 + len(clean) // _SAMPLES_PER_WORST, 2 if len(per_sample) > 30 else 4)
    worst = {CLEAN: _lowest(clean, count)}
    for name in sorted(gains, key=lambda name: np.nansum(gains[name]))[: _MOST_CONDITIONS - 1]:
        worst[name] = [at for at in _lowest(gains[name], count) if gains[name][at] < 0]
    return example, {name: worst[name] for name in per_sample if name in worst}


def _lowest(scores: Array, count: int) -> list[int]:
    return np.argsort(scores, kind="stable")[:count].tolist()
