"""Pictures made small enough to embed in a page."""

import base64

import cv2

from washboard.arrays import Image
from washboard.tools.resize import resize

_QUALITIES = (80, 65, 50, 35)


def thumbnail(image: Image, side: int) -> tuple[Image, float]:
    """A writable copy no longer than `side`, and its scale."""
    scale = min(1.0, side / max(image.shape[:2]))
    height, width = (max(1, round(length * scale)) for length in image.shape[:2])
    return resize(image, (height, width), "area").copy(), scale


def data_uri(image: Image, budget: int = 60_000) -> str:
    """A JPEG of at most about `budget` characters: first coarser, then smaller."""
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    for quality in _QUALITIES:
        jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        text = base64.b64encode(jpeg.tobytes())
        if len(text) <= budget or max(image.shape) < 32:
            return f"data:image/jpeg;base64,{text.decode()}"
    return data_uri(thumbnail(image, max(image.shape) * 3 // 4)[0], budget)
