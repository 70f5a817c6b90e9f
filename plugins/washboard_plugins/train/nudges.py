"""Small moves of the camera, without which a small training set is learnt by heart."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.drive._warp import check_camera, seen_from
from washboard_plugins.drive.replay import Replay
from washboard_plugins.tasks.steering.task import Steering

_SHIFT = 0.4  # of the frame, for each unit of zoom
_POSE = np.array([2.5, math.radians(15)])  # heights of the camera aside, and radians, likewise
_TRIAL_FRAMES, _TRIAL_JITTER = 48, 0.08
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class Nudge:
    """Zooms and shifts a frame. Labels that mark places in it move along."""

    task: wb.Task
    sideways: bool = True
    note: str = ""
    """What the reader of a report should know of it."""

    def __call__(self, scene: wb.Scene, jitter: float, rng: wb.Rng) -> wb.Scene:
        zoom, across, down = rng.uniform(-jitter, jitter, 3)
        height, width = size = tools.size_of(scene.image)
        shift = _SHIFT * np.array([across if self.sideways else 0, down])
        offset = (shift - zoom / 2) * (width - 1, height - 1)
        matrix = np.column_stack([(1 + zoom) * np.eye(2), offset])
        image = cv2.warpAffine(
            scene.image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE
        )
        return scene.showing(image, wb.Warp.affine(matrix, size) if self.task.labels_move else None)


@dataclass(frozen=True, kw_only=True)
class SteeringNudge(Nudge):
    """Also moves the car off its path, and corrects the angle so that it steers back."""

    sideways: bool = False
    gains: wb.Array
    """The correction in degrees for each metre to the right, and each radian to the right."""

    def __call__(self, scene: wb.Scene, jitter: float, rng: wb.Rng) -> wb.Scene:
        if not _is_known(scene.camera):  # a frame of `train.unlabelled`
            return super().__call__(scene, jitter, rng)
        pose = _largest_pose(scene, jitter) * rng.uniform(-1, 1, 2) * (self.gains != 0)
        moved = replace(seen_from(scene, *pose), label=scene.label + float(self.gains @ pose))
        return super().__call__(moved, jitter, rng)


def nudge_for(plan: wb.Plan, original: wb.Subject) -> Nudge:
    """The nudge that keeps the labels of a training set true."""
    task, dataset = original.task, plan.suite.dataset
    if not isinstance(task, Steering):
        return Nudge(task)
    if not _is_known(dataset.dataset.camera):
        note = (
            "No frame was shifted sideways, since its angle could not be corrected. To teach the "
            "model to steer back, give `train.dataset` a `camera: {focal, height, horizon}`."
        )
        return Nudge(task, sideways=False, note=note)
    with tools.located(dataset.place):
        check_camera(plan.scene(0))
    car, positive = plan.suite.sections.get("drive"), task.dataset.positive
    if isinstance(car, Replay) and positive:
        speed = float(np.median(car.speeds(plan)))
        sign = 1 if positive == "right" else -1
        gains = sign * _slopes(partial(car.steer_back, speed=speed), np.full(2, 1e-3))
        source = "which would bring the car of the `drive` section back to its path"
    else:
        gains = _own_gains(plan.limited(_TRIAL_FRAMES), original, positive)
        source = (
            "as the original model answers such a move (at 0 there was no such move). A `drive` "
            "section and the dataset's `positive` would give the car's true correction"
        )
    note = (
        f"Frames were shown from off the path, with the angle corrected by {abs(gains[0]):.1f} "
        f"degrees a metre and {abs(math.radians(gains[1])):.1f} for each degree of heading, {source}."
    )
    return SteeringNudge(task, note=note, gains=gains)


def _own_gains(plan: wb.Plan, original: wb.Subject, positive: str | None) -> wb.Array:
    """How the model itself steers back. A gain is 0 where it does not clearly do so."""

    def slopes_at(scene: wb.Scene) -> wb.Array:
        def angle(offset: float, heading: float) -> float:
            return original.predict([original.prepare(seen_from(scene, offset, heading))])[0]

        return _slopes(angle, _largest_pose(scene, _TRIAL_JITTER))

    with tools.blame("The model failed on a shifted frame"):
        slopes = np.array([slopes_at(plan.scene(at)) for at in range(len(plan.samples))])
    gains, errors = slopes.mean(axis=0), slopes.std(axis=0) / math.sqrt(len(slopes))
    # Whichever way positive is, a car that has turned right must steer left.
    leftwards = {"left": 1, "right": -1, None: np.sign(gains[1])}[positive]
    return np.where(leftwards * gains > _STANDARD_ERRORS * errors, gains, 0)


def _slopes(angle: Callable[[float, float], float], steps: wb.Array) -> wb.Array:
    """How an angle changes with the offset and with the heading, over these steps to each side."""
    return np.array([angle(*step) - angle(*-step) for step in np.diag(steps)]) / (2 * steps)


def _is_known(camera: Any) -> bool:
    return None not in (camera.focal, camera.height, camera.horizon)


def _largest_pose(scene: wb.Scene, jitter: float) -> wb.Array:
    """The offset goes by the camera's height, so that it suits a model car too."""
    return jitter * _POSE * (scene.camera.height, 1)
