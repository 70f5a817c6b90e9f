"""A monitor in use: a model's prediction on a frame, and how good that is likely to be."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.calibration import FittedPredictor
from washboard_plugins.monitor.observer import Observer, signals_of

INPUT_SIZE = "input_size"


@dataclass(frozen=True)
class Reading:
    """What a monitor says of one frame."""

    prediction: Any
    """The task's prediction, exactly as without the monitor: for segmentation, the mask."""
    score: float
    """The predicted score, in percent. It is NaN if the model's output is not finite."""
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
    fitted: FittedPredictor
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
            signals = signals_of(self.fitted.predictor, seen)
        found = self.fitted.estimate({name: np.array([value]) for name, value in signals.items()})
        [score], [low], [high], [outside] = found.score, found.low, found.high, found.outside
        return Reading(
            prediction,
            score=float(score),
            low=float(low),
            high=float(high),
            below_threshold=bool(np.isnan(score) or score < self.threshold),
            outside=outside if seen.view.size in self.input_sizes else (*outside, INPUT_SIZE),
            signals=signals,
        )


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
