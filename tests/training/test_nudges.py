"""A steering frame moves sideways only with its angle corrected."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import center_of_mass

import washboard as wb
from washboard_plugins.train.nudges import nudge_for

CAMERA = "dataset.camera={focal: 200, height: 1.5, horizon: 48}"
CAR = "drive={type: replay, speed: 15, wheelbase: 2.85, steering_ratio: 14.8}"


def nudge_and_frame(*changes):
    """The demo's nudge, and a frame that shows one mark on the road straight ahead."""
    command = wb.SuiteCommand(suite="demo", set=["dataset.count=12", *changes], workers=1)
    plan, image = command.plan(), np.zeros((120, 240, 3), np.uint8)
    image[70:80, 115:125] = 255
    subject = wb.Engine.load(plan, command.settings)
    with subject.network.running():
        return nudge_for(plan, subject), replace(plan.scene(0), image=image, label=0.0)


def shifts_and_angles(nudge, frame):
    rng = np.random.default_rng(0)
    scenes = [nudge(frame, 0.1, rng) for _ in range(40)]
    shifts = [center_of_mass(scene.image[..., 0])[1] - 119.5 for scene in scenes]
    return np.array(shifts), np.array([scene.label for scene in scenes])


def test_without_a_camera_no_frame_moves_sideways():
    nudge, frame = nudge_and_frame()
    shifts, angles = shifts_and_angles(nudge, frame)
    assert abs(shifts).max() < 0.1 and not angles.any()
    assert "camera" in nudge.note


@pytest.mark.parametrize(
    ("changes", "sign"),
    [([], 1), ([CAR, "dataset.positive=right"], 1), ([CAR, "dataset.positive=left"], -1)],
)
def test_with_a_camera_the_angle_turns_towards_the_road(changes, sign):
    shifts, angles = shifts_and_angles(*nudge_and_frame(CAMERA, *changes))
    assert shifts.std() > 1
    assert sign * np.corrcoef(shifts, angles)[0, 1] > 0.8


def test_the_cars_correction_is_pure_pursuit():
    nudge, _ = nudge_and_frame(CAMERA, CAR, "dataset.positive=right")
    degrees_per_curvature, ahead = math.degrees(2.85) * 14.8, 30
    expected = [-2 / ahead**2 * degrees_per_curvature, -2 / ahead * degrees_per_curvature]
    assert nudge.gains == pytest.approx(expected, rel=1e-3)
