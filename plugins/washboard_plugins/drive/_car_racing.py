"""The adapter for Gymnasium's CarRacing, whose units of length are taken as metres."""

import math
from typing import Any

import numpy as np

import washboard as wb

_WHEELBASE, _FULL_LOCK = 3.24, 0.4  # metres, radians
_DASHBOARD = 84  # its first row; it shows the steering angle, which a model could copy
_SEARCHED = np.arange(-2, 6)  # points around the last nearest, since a track passes close to itself
_AIM = 3  # points ahead


class CarRacing:
    """Holds a speed, and gives the model's angle to the front wheels."""

    half_width = 40 / 6
    fps = 50

    def __init__(self, env: Any, speed: float = 35):
        self._world, self._speed = env.unwrapped, speed
        if not self._world.continuous:
            raise wb.InputError("CarRacing needs continuous actions here. Remove `continuous`.")
        self._points = np.array(self._world.track)[:, 2:]
        self._place, self._nearest = np.array(self._world.car.hull.position), 0
        self.offset = self.distance = self.ideal = 0.0
        self.arrived = False
        self._world.t = 1.0  # the view zooms in during the first second
        self._first: wb.Image | None = self._world.step(None)[0]

    def action(self, angle: float) -> wb.Array:
        wheels = np.clip(math.radians(angle), -_FULL_LOCK, _FULL_LOCK)
        slow = self._world.car.hull.linearVelocity.length < self._speed
        return np.array([wheels, 0.2 if slow else 0, 0], np.float32)

    def observe(self, observation: wb.Image, info: dict[str, Any]) -> wb.Image:
        hull = self._world.car.hull
        place = np.array(hull.position)
        self.distance += float(np.linalg.norm(place - self._place))
        self._place = place
        near = self._nearest + _SEARCHED
        self._nearest = int(near[np.linalg.norm(self._point(near) - place, axis=1).argmin()])
        along = self._point(self._nearest + 1) - self._point(self._nearest - 1)
        self.offset = _rightwards(along, place - self._point(self._nearest))
        self.arrived = self._nearest >= len(self._points) or info.get("lap_finished", False)

        # Pure pursuit of a point ahead.
        target = self._point(self._nearest + _AIM) - place
        forward = np.array([-math.sin(hull.angle), math.cos(hull.angle)])
        curvature = 2 * _rightwards(forward, target) / (target @ target)
        self.ideal = math.degrees(
            np.clip(math.atan(curvature * _WHEELBASE), -_FULL_LOCK, _FULL_LOCK)
        )

        frame, self._first = observation if self._first is None else self._first, None
        return frame[:_DASHBOARD]

    def _point(self, index: int | wb.Array) -> wb.Array:
        return self._points[index % len(self._points)]


def _rightwards(direction: wb.Array, vector: wb.Array) -> float:
    """How far a vector reaches to the right of a direction."""
    return float((direction[1] * vector[0] - direction[0] * vector[1]) / np.linalg.norm(direction))
