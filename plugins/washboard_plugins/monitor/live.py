"""A monitor in use: a model's prediction on a frame, and how good that is likely to be."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.calibration import Calibrated
from washboard_plugins.monitor.observer import Observer, signals_of

INPUT_SIZE = "input_size"


@dataclass(frozen=True)
class Reading:
    prediction: Any
    """The task's prediction, exactly as without the monitor: for segmentation, the mask."""
    score: float
    """Predicted, in percent. NaN if the model's output is not finite."""
    low: float
    high: float
    below_threshold: bool
    outside: tuple[str, ...]
    """The signals that are beyond what calibration saw. If any are, trust nothing here."""
    signals: dict[str, float]


@dataclass(frozen=True, eq=False)
class Monitor:
    """Call it with a frame: HxWx3 uint8 RGB, a Pillow image or a path. Threads may share it."""

    plan: wb.Plan
    observer: Observer
    calibrated: Calibrated
    threshold: float
    input_sizes: list[wb.Size]

    def __call__(self, image: Any) -> Reading:
        sample = wb.Sample(
            "frame", Path(image) if isinstance(image, str) else image, place="the frame"
        )
        return self.read(replace(self.plan, samples=[sample]).scene(0))

    def read(self, scene: wb.Scene) -> Reading:
        with (
            tools.blame(f"The model failed on sample {scene.id}"),
            tools.located(f"sample {scene.id}"),
        ):
            prediction, seen = self.observer.observe(self.observer.subject.prepare(scene))
            signals = signals_of(self.calibrated.predictor, seen)
        found = self.calibrated.estimate({name: np.array([x]) for name, x in signals.items()})
        score, low, high = (float(column[0]) for column in (found.score, found.low, found.high))
        outside = found.outside[0] + (() if seen.view.size in self.input_sizes else (INPUT_SIZE,))
        return Reading(prediction, score, low, high, not score >= self.threshold, outside, signals)


@dataclass(frozen=True, eq=False)
class Timeline:
    """A monitor's readings of a folder or a video, without the predictions."""

    name: str
    metric: str
    predictor: str
    threshold: float
    readings: dict[str, Reading]
    """By the frame's id, in order."""
    folder: Path
