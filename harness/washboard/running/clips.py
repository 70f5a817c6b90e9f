"""Takes a clip's frames in order, for a model with memory or a perturbation that acts on clips.

The frames are those of the whole dataset, so that `--limit` and shards change no outcome.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import tee
from typing import Any

from washboard.api.scene import Scene
from washboard.inference.subject import Subject
from washboard.plan import Plan
from washboard.running.outcome import name_case
from washboard.running.sweeps import Frame, Sweep, next_scene
from washboard.suite.conditions import Condition
from washboard.tools.messages import blame, located

_Clean = tuple[Scene, Any]
"""A clean scene, and the model's answer on it as a label."""


def along_clips(
    plan: Plan, subject: Subject, sweep: Sweep, positions: Sequence[int], compares: bool
) -> Iterator[Frame]:
    """Yield the frames at these positions under a sweep. `compares` adds the clean answers."""
    whole = plan.whole()
    by_clip: dict[str | None, dict[str, int]] = {}
    for position in positions:
        sample = plan.samples[position]
        by_clip.setdefault(plan.clip_of(sample), {})[sample.id] = position
    for clip, asked in by_clip.items():
        needed = _needed(whole, whole.clips[clip], asked, subject, sweep)
        yield from _walk(_clean(whole, needed, subject, compares), asked, subject, sweep)


def _needed(
    whole: Plan, frames: list[int], asked: Mapping[str, int], subject: Subject, sweep: Sweep
) -> list[int]:
    """A model with a short history needs only the few frames before each one that is asked for."""
    plugin = sweep.perturbation
    asks_the_model = plugin is not None and plugin.may_ask_model
    if sweep.needs_clip or asks_the_model or subject.memory >= len(frames):
        return frames
    numbers = [number for number, position in enumerate(frames) if whole.ids[position] in asked]
    near = {number - back for number in numbers for back in range(int(subject.memory) + 1)}
    return [position for number, position in enumerate(frames) if number in near]


def _clean(whole: Plan, frames: list[int], subject: Subject, compares: bool) -> Iterator[_Clean]:
    model = _start(subject) if compares else None
    for position in frames:
        scene, answer = whole.scene(position), None
        if model:
            answer = subject.task.as_label(_advance(model, scene, Condition()))
            scene = scene if whole.labelled else replace(scene, label=answer)
        yield scene, answer


def _walk(
    source: Iterator[_Clean], asked: Mapping[str, int], subject: Subject, sweep: Sweep
) -> Iterator[Frame]:
    """Each condition has a model of its own, and all of them share each decoded frame."""
    leading, *copies = tee(source, 1 + len(sweep.conditions))
    models = [_start(subject) for _ in sweep.conditions]
    streams = list(map(_perturbed, copies, sweep.conditions, models))
    remaining = len(asked)
    for clean, answer in leading:
        for condition, model, stream in zip(sweep.conditions, models, streams, strict=True):
            scene = next_scene(stream, clean, condition)
            prediction = _advance(model, scene, condition) if subject.memory else None
            if clean.id in asked:
                yield Frame(asked[clean.id], condition, scene, clean, answer, subject, prediction)
        remaining -= clean.id in asked
        if not remaining:
            return


def _perturbed(source: Iterator[_Clean], condition: Condition, model: Subject) -> Iterator[Scene]:
    scenes, plugin = (scene for scene, _ in source), condition.perturbation
    if plugin is None:
        yield from scenes
    elif plugin.needs_clip:
        yield from plugin.perturb_clip(scenes, condition.strength)
    else:
        for scene in scenes:
            yield from plugin.perturb([scene], [condition.strength], model)


def _start(subject: Subject) -> Subject:
    with blame("Starting the model for a clip failed"):
        return subject.for_clip()


def _advance(model: Subject, scene: Scene, condition: Condition) -> Any:
    culprit = name_case(scene.id, condition)
    with blame(f"The model failed on {culprit}"), located(culprit):
        return model.advance(model.prepare(scene))
