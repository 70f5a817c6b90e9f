"""The arithmetic of preprocessing: one definition for 8-bit pictures and for unrounded changes."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from washboard.api.preprocess import Preprocessing
from washboard.api.view import View
from washboard.arrays import Array, Image

_LUMA = np.array([0.299, 0.587, 0.114])
_COLOURS = {  # OpenCV's conversion, and its linear part
    "rgb": (None, np.eye(3)),
    "bgr": (cv2.COLOR_RGB2BGR, np.eye(3)[::-1]),
    "gray": (cv2.COLOR_RGB2GRAY, _LUMA[None]),
    "yuv": (
        cv2.COLOR_RGB2YUV,
        np.stack([_LUMA, 0.492 * ([0, 0, 1] - _LUMA), 0.877 * ([1, 0, 0] - _LUMA)]),
    ),
}


class Pixels(Preprocessing):
    """A model's preprocessing keys, with the arithmetic that applies them."""

    def batch(self, images: Sequence[Image]) -> Array:
        """Return float32 NCHW input from pictures that their views have already resized."""
        gain, bias = self._normalisation
        batch = np.empty((len(images), len(gain), *images[0].shape[:2]), np.float32)
        one_below_another = self.recoloured(np.concatenate(images))
        for at, channel in enumerate(cv2.split(one_below_another)):
            planes = batch[:, at]
            np.multiply(channel.reshape(planes.shape), gain[at], out=planes)
            if bias[at]:
                planes += bias[at]
        return batch

    def recoloured(self, image: Image) -> Array:
        conversion = _COLOURS[self.color][0]
        return image if conversion is None else cv2.cvtColor(image, conversion)

    @cached_property
    def colour(self) -> Array:
        """The Cx3 matrix of what a full-range change in R, G and B adds to each channel."""
        return (255 * self._normalisation[0][:, None] * _COLOURS[self.color][1]).astype(np.float32)

    def change(self, delta: Any, view: View) -> Any:
        """Return what a (..., H, W, 3) change in the frame adds to the (..., C, h, w) input.

        It takes and gives either NumPy arrays or tensors.
        """
        *stack, height, width, _ = delta.shape
        resized = not view.frame == view.window == view.resized == view.size
        if resized:
            rows, columns = (_like(delta, matrix) for matrix in view.matrices)
            delta = rows @ delta.reshape(*stack, height, width * 3)
        mixed = _like(delta, self.colour) @ delta.reshape(*stack, -1, 3).mT
        if resized:
            mixed = mixed.reshape(-1, width) @ columns.T
        return mixed.reshape(*stack, -1, *view.size)

    @cached_property
    def _normalisation(self) -> tuple[Array, Array]:
        channels = len(_COLOURS[self.color][1])
        mean, std = np.broadcast_to(self.mean, channels), np.broadcast_to(self.std, channels)
        return (self.scale / std).astype(np.float32), (-mean / std).astype(np.float32)


def _like(delta: Any, matrix: Array) -> Any:
    if isinstance(delta, np.ndarray):
        return matrix
    import torch

    return torch.from_numpy(matrix).to(delta.device)
