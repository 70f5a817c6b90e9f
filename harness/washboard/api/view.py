"""The geometry between a frame and what is cut and resized from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from washboard.api.warp import Warp
from washboard.arrays import Array, Size
from washboard.tools.resize import Interpolation, resize


def shorter_side_to(size: Size, length: int) -> Size:
    """The size that torchvision's `Resize(length)` gives."""
    return int(length * size[0] / min(size)), int(length * size[1] / min(size))


def centred(inner: Size, outer: Size) -> tuple[int, int]:
    """The offset that centres `inner`: padding rounds down, cropping as in torchvision."""
    top, left = (
        (room - length) // 2 if room >= length else -round((length - room) / 2)
        for length, room in zip(inner, outer, strict=True)
    )
    return top, left


@dataclass(frozen=True)
class View:
    """Cut `window` from `frame`, resize it to `resized`, and place that on a canvas of `size`.

    Pairs are (y, x). A negative `offset` crops the resized picture; a positive one pads it.
    """

    frame: Size
    corner: tuple[int, int]
    window: Size
    resized: Size
    offset: tuple[int, int]
    size: Size
    interpolation: Interpolation = "linear"

    def cut(self, image: Array) -> Array:
        (top, left), (height, width) = self.corner, self.window
        return image[top : top + height, left : left + width]

    def image(self, image: Array, fill: int = 0) -> Array:
        resized = resize(self.cut(image), self.resized, self.interpolation)
        if self.resized == self.size:
            return resized
        canvas = np.full((*self.size, *image.shape[2:]), fill, image.dtype)
        (rows, from_rows), (columns, from_columns) = self._overlap(0), self._overlap(1)
        canvas[rows, columns] = resized[from_rows, from_columns]
        return canvas

    @cached_property
    def matrices(self) -> tuple[Array, Array]:
        """The matrices R and C for which `R @ channel @ C.T` is `image`, unrounded and unfilled."""
        return self._matrix(0), self._matrix(1)

    @property
    def filled(self) -> tuple[slice, slice]:
        """The rows and columns of the canvas that show the frame, and are not padding."""
        return self._overlap(0)[0], self._overlap(1)[0]

    @property
    def scale(self) -> Array:
        """View pixels per frame pixel, as x, y."""
        return np.divide(self.resized, self.window)[::-1]

    def to_view(self, points: Array) -> Array:
        """Move (..., 2) x, y points from the frame into the view."""
        return (points - np.array(self.corner[::-1])) * self.scale + self.offset[::-1]

    def to_frame(self, points: Array) -> Array:
        return (points - np.array(self.offset[::-1])) / self.scale + self.corner[::-1]

    @cached_property
    def warp(self) -> Warp:
        shift = self.to_view(np.full(2, 0.5)) - 0.5
        return Warp.affine(np.column_stack([np.diag(self.scale), shift]), self.size)

    def _overlap(self, axis: int) -> tuple[slice, slice]:
        offset = self.offset[axis]
        start, stop = max(offset, 0), min(offset + self.resized[axis], self.size[axis])
        return slice(start, stop), slice(start - offset, stop - offset)

    def _matrix(self, axis: int) -> Array:
        length, start = self.window[axis], self.corner[axis]
        # OpenCV's area filter changes on both axes as soon as either one grows.
        grows = self.interpolation == "area" and self.resized[1 - axis] > self.window[1 - axis]
        repeat = 2 if grows else 1
        size = (self.resized[axis], length * repeat)
        weights = resize(np.eye(length, dtype=np.float32), size, self.interpolation)[:, ::repeat]
        matrix = np.zeros((self.size[axis], self.frame[axis]), np.float32)
        placed, taken = self._overlap(axis)
        matrix[placed, start : start + length] = weights[taken]
        return matrix
