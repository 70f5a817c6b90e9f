"""Draws the example and the worst samples of each condition, for the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.task import Task
from washboard.arrays import Array
from washboard.gallery import MAX_BYTES, ConditionPictures, Gallery, Picture
from washboard.tools.parallel import in_parallel
from washboard.running.engine import Engine
from washboard.running.outcome import Outcome
from washboard.tools.messages import blame
from washboard.tools.thumbnails import data_uri, thumbnail

_MOST_CONDITIONS = 150
_SAMPLES_PER_WORST = 100  # each picture is evaluated anew, which must stay a small share of a run
_LONG_SIDE, _CROWDED_LONG_SIDE, _CROWDED = 480, 320, 150


def draw_gallery(engine: Engine, per_sample: Mapping[str, Array]) -> Gallery:
    """`per_sample` holds each condition's headline score for every sample."""
    example, worst = _choose(per_sample, engine.plan.metrics[0].higher_is_better)
    wanted: dict[int, set[str]] = defaultdict(lambda: {CLEAN})
    for condition, positions in worst.items():
        for position in (example, *positions):
            wanted[position].add(condition)
    count = sum(map(len, wanted.values()))
    side = _CROWDED_LONG_SIDE if count > _CROWDED else _LONG_SIDE
    # The example, which is under every condition, is split so that it does not hold up one core.
    jobs = [
        (position, names[start : start + 16])
        for position, ids in sorted(wanted.items())
        for names in [[one for one in engine.plan.suite.conditions if one.id in ids]]
        for start in range(0, len(names), 16)
    ]
    budget = MAX_BYTES // (count + len(wanted))

    def draw(job: tuple[int, Any]) -> Iterator[tuple[tuple[str, int], Picture]]:
        for batch in engine.outcomes([job[0]], job[1], keep_scenes=True):
            for one in batch:
                with blame(f"Drawing {one} failed"):
                    score = per_sample[one.condition.id][one.position]
                    picture = _picture(engine.subject.task, one, score, side, budget)
                yield (one.condition.id, one.position), picture

    drawn = dict(in_parallel(draw, jobs, engine.workers))
    return Gallery(
        drawn_for=(engine.plan.metrics[0].name, len(engine.plan.samples)),
        conditions={
            name: ConditionPictures(
                example=drawn[name, example], worst=[drawn[name, at] for at in positions]
            )
            for name, positions in worst.items()
        },
        clean={engine.plan.ids[position]: drawn[CLEAN, position] for position in wanted},
    )


def _choose(per_sample: Mapping[str, Array], higher: bool) -> tuple[int, dict[str, list[int]]]:
    """A sample that goes well when clean, and the samples that lose most under each condition."""
    good = {name: scores * (1.0 if higher else -1.0) for name, scores in per_sample.items()}
    clean = good[CLEAN]
    ranked = np.argsort(-clean, kind="stable")
    example = int(ranked[len(ranked) // 4])
    with np.errstate(invalid="ignore"):
        gain = {name: scores if name == CLEAN else scores - clean for name, scores in good.items()}
    weakest = sorted(gain, key=lambda name: (name != CLEAN, np.nansum(gain[name])))
    keep = min(1 + len(clean) // _SAMPLES_PER_WORST, 2 if len(gain) > 30 else 4)
    worst = {
        name: [
            int(at)
            for at in np.argsort(gain[name], kind="stable")[:keep]
            if name == CLEAN or gain[name][at] < 0
        ]
        for name in weakest[:_MOST_CONDITIONS]
    }
    return example, {name: worst[name] for name in per_sample if name in worst}


def _picture(task: Task, outcome: Outcome, score: float, side: int, budget: int) -> Picture:
    assert outcome.scene is not None
    small, scale = thumbnail(outcome.scene.pixels(), side)
    picture = Picture(
        sample=outcome.sample,
        caption=task.caption(outcome.label, outcome.prediction),
        score=float(score) if np.isfinite(score) else None,
        image="",
    )
    if (delta := outcome.scene.delta) is not None and (peak := float(np.abs(delta).max())):
        budget //= 2
        picture.magnification = 0.5 / peak
        magnified = np.rint(127.5 + 127.5 / peak * delta).astype(np.uint8)
        shrunk = cv2.resize(magnified, small.shape[1::-1], interpolation=cv2.INTER_NEAREST)
        picture.change = data_uri(shrunk, budget)
    picture.image = data_uri(task.draw(small, scale, outcome.label, outcome.prediction), budget)
    return picture
