"""Boxes on a picture, in colours that stay apart for colour-blind readers."""

from collections.abc import Sequence

import cv2
import numpy as np

import washboard as wb
from washboard import tools

LABEL = (86, 180, 233)
REGION = (170, 170, 170)
PREDICTION = (230, 159, 0)
_FONT, _FONT_SIZE = cv2.FONT_HERSHEY_SIMPLEX, 0.35


def draw_boxes(
    picture: wb.Image, boxes: wb.Array, colour: tuple[int, int, int], tags: Sequence[str] = ()
) -> None:
    """Draw in place, with each tag at the top of its box."""
    height, width = tools.size_of(picture)
    corners = np.rint(boxes).clip(0, [width - 1, height - 1] * 2).astype(int).tolist()
    for x1, y1, x2, y2 in corners:
        cv2.rectangle(picture, (x1, y1), (x2, y2), colour, max(1, round(width / 400)))
    for (x, y, _, _), tag in reversed(list(zip(corners, tags, strict=False))):  # the first on top
        (length, rise), _ = cv2.getTextSize(tag, _FONT, _FONT_SIZE, 1)
        x, y = max(0, min(x, width - length - 3)), max(y, rise + 4)
        cv2.rectangle(picture, (x, y - rise - 4), (x + length + 2, y), colour, cv2.FILLED)
        cv2.putText(picture, tag, (x + 1, y - 3), _FONT, _FONT_SIZE, (0, 0, 0), 1, cv2.LINE_AA)
