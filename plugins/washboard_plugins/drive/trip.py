"""What happened in one episode under one condition."""

import math
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

import washboard as wb
from washboard_plugins.drive.simulator import Car
from washboard_plugins.tasks.steering.metrics import MeanAccuracy

_PATH_POINTS = 200


@dataclass
class Trip:
    half_width: float
    distances: list[float] = field(default_factory=lambda: [0.0])
    offsets: list[float] = field(default_factory=lambda: [0.0])
    interventions: list[float] = field(default_factory=list)
    """The distance at which each took place."""
    invalid: bool = False
    offline: list[tuple[float, float]] = field(default_factory=list)
    """The model's angle and the ideal one, for frames of a good driver's path."""
    measures: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    def drive(self, car: Car, angle: float) -> None:
        """Take the car one frame on. A person also takes over from an angle that is no number."""
        answered = math.isfinite(angle)
        car.steer(angle if answered else 0)
        if not math.isfinite(car.offset + car.distance) or car.distance < self.distances[-1]:
            raise ValueError("`offset` and `distance` must be numbers, and `distance` cannot fall")
        self.distances.append(car.distance)
        self.offsets.append(car.offset)
        self.invalid |= not answered
        if abs(car.offset) > car.half_width or car.crashed or not answered:
            self.interventions.append(car.distance)
            car.intervene()

    def record(self, task: wb.Task) -> wb.Record:
        distances, offsets = np.array(self.distances), np.array(self.offsets)
        predictions, labels = np.reshape(self.offline, (-1, 2)).T
        offline = wb.Records(task, {"prediction": predictions, "label": labels})
        # The widest point of each part is kept, so that a thinned path hides no excursion.
        parts = np.array_split(np.arange(len(offsets)), min(len(offsets), _PATH_POINTS))
        kept = [part[np.abs(offsets[part]).argmax()] for part in parts]
        return {
            "interventions": len(self.interventions),
            "metres": float(distances[-1]),
            "strayed": float(np.abs(offsets[1:]) @ np.diff(distances)),
            "frames": len(offsets) - 1,
            "offline_sum": float(MeanAccuracy().per_sample(offline).sum()),
            "offline_frames": len(labels),
            "invalid": self.invalid,
            "half_width": float(self.half_width),
            "path_distance": distances[kept].astype(np.float32),
            "path_offset": offsets[kept].astype(np.float32),
        }
