"""How a perturbation moved the pixels, so that a task can move its labels alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import cv2
import numpy as np

from washboard.arrays import Array, Size
from washboard.tools.images import size_of

_SEARCH_STRIDE = 4
_NEWTON_STEPS = 4


@dataclass(frozen=True, eq=False)
class Warp:
    """`source[y, x]` is the (x, y) that an output pixel came from, as `cv2.remap` takes it."""

    source: Array

    @classmethod
    def affine(cls, matrix: Array, size: Size) -> Self:
        """From the 2x3 matrix that `cv2.warpAffine` takes, and the output's size."""
        inverse = cv2.invertAffineTransform(np.asarray(matrix, np.float64))
        y, x = np.indices(size, sparse=True)
        return cls(np.dstack([a * x + b * y + c for a, b, c in inverse]).astype(np.float32))

    @property
    def size(self) -> Size:
        return size_of(self.source)

    def mask(self, mask: Array, outside: int) -> Array:
        """Move a map of ids, nearest-neighbour. Pixels from beyond the frame become `outside`."""
        return cv2.remap(mask, self.source, None, cv2.INTER_NEAREST, borderValue=outside)

    def points(self, points: Array) -> Array:
        """Where (K, 2) points land, as x, y with the frame's corner at 0, 0. Not clipped."""
        wanted = np.asarray(points, np.float64) - 0.5
        tree, places = self._index
        found = places[tree.query(wanted)[1]].astype(np.float64)
        last = np.array(self.size[::-1]) - 2
        for _ in range(_NEWTON_STEPS):
            cell = np.floor(found).clip(0, last).astype(int)
            x, y = cell.T
            origin = self.source[y, x].astype(np.float64)
            slope = np.stack([self.source[y, x + 1] - origin, self.source[y + 1, x] - origin], -1)
            found = cell + (np.linalg.pinv(slope) @ (wanted - origin)[..., None])[..., 0]
        return found + 0.5

    @cached_property
    def _index(self) -> tuple[Any, Array]:
        from scipy.spatial import KDTree

        height, width = self.size
        y, x = np.mgrid[0:height:_SEARCH_STRIDE, 0:width:_SEARCH_STRIDE].reshape(2, -1)
        tree = KDTree(self.source[y, x], balanced_tree=False, compact_nodes=False)
        return tree, np.stack([x, y], -1)
