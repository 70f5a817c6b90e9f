"""Steering angles, drawn as lines from the bottom of the frame."""

import math

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._colours import BLACK, BLUE, ORANGE, Colour


def draw(
    picture: wb.Image, label: float | None, prediction: float | None, positive: str
) -> wb.Image:
    """Draw both angles. `positive` is the side to which a positive angle turns."""
    sign = -1 if positive == "left" else 1
    height, width = tools.size_of(picture)
    thickness = max(2, round(width / 200))
    # The label's line is longer, so that it still shows under a right answer.
    for angle, colour, length in ((label, BLUE, 0.5), (prediction, ORANGE, 0.4)):
        if angle is None or not math.isfinite(angle):
            continue
        turn, reach = math.radians(np.clip(sign * angle, -90, 90)), length * height
        foot = (width // 2, height)
        tip = (round(width / 2 + reach * math.sin(turn)), round(height - reach * math.cos(turn)))
        cv2.line(picture, foot, tip, BLACK, thickness + 2, cv2.LINE_AA)
        cv2.line(picture, foot, tip, colour, thickness, cv2.LINE_AA)
    return picture


def key(label: float | None, prediction: float | None) -> dict[str, Colour]:
    lines = (("label", label, BLUE), ("predicted", prediction, ORANGE))
    return {f"{name} angle": colour for name, angle, colour in lines if angle is not None}


def caption(label: float | None, prediction: float | None) -> str:
    angles = {"label": label, "predicted": prediction}
    return ", ".join(f"{name} {angle:+.1f}°" for name, angle in angles.items() if angle is not None)
