"""Ranks a finished run's frames from its records, and draws the worst of them."""

from dataclasses import dataclass, field
from pathlib import Path

import washboard as wb
from washboard import tools
from washboard.reports.page import Focus, Frame, Picture, draw_frames, worst_frames
from washboard_plugins.reports._pictures import where
from washboard_plugins.reports.failures.command import Failures

MOST_DRAWN = 100
_ENGINE_OPTIONS = ("set", "device", "model", "dataset", "plugins")
_SIDE, _PAGE_BYTES, _LARGEST_IMAGE = 960, 9_000_000, 160_000


@dataclass(frozen=True)
class WorstFrames:
    """What `failures` found."""

    focus: Focus
    frames: list[Frame]
    """Worst first, each with its `sample` and its `score`."""
    ranked: int
    """How many frames they were chosen from."""
    folder: Path
    results: wb.Results = field(repr=False)
    pictures: list[Picture] = field(repr=False)


def find(command: Failures) -> WorstFrames:
    run = wb.FinishedRun.open(command.source, command.plugins)
    scorer = run.scorer
    known = [condition.id for condition in scorer.conditions]
    if command.condition not in known:
        hint = tools.suggest(command.condition, known)
        raise wb.InputError(f"The run has no condition '{command.condition}'. {hint}")
    metric = scorer.metric(command.metric)
    if command.class_name and not command.metric:
        metric = scorer.class_metric or metric
    focus = Focus(
        condition=command.condition,
        metric=metric.name,
        class_name=command.class_name,
        slice=command.slice,
        order=command.order,
    )
    ranked = worst_frames(scorer, focus)
    if not ranked and focus.order == "score":
        raise wb.InputError(f"No frame has a score {where(focus)}. Ask for more of the data.")
    frames = ranked[: command.top]
    drawn = frames[:MOST_DRAWN]
    options = {name: getattr(command, name) for name in _ENGINE_OPTIONS}
    with run.engine(focus.condition, [frame.sample for frame in drawn], **options) as engine:
        answers = max(1, 2 * len(drawn))  # each frame has the baseline's beside its own
        budget = min(_PAGE_BYTES // answers, _LARGEST_IMAGE)
        pictures = draw_frames(engine, scorer, focus.condition, drawn, _SIDE, budget)
    return WorstFrames(focus, frames, len(ranked), command.out.expanduser(), run.results, pictures)
