"""3x3 convolution in up to a quarter of the multiplications. This module imports torch.

The method and its matrices are those of Lavin and Gray, Fast Algorithms for Convolutional Neural
Networks (CVPR 2016). It rounds about ten times more than a direct convolution.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

# For each side of an output tile: the transforms of the input, the kernel and the product.
_TRANSFORMS = {
    2: (
        [[1, 0, -1, 0], [0, 1, 1, 0], [0, -1, 1, 0], [0, 1, 0, -1]],
        [[1, 0, 0], [1 / 2, 1 / 2, 1 / 2], [1 / 2, -1 / 2, 1 / 2], [0, 0, 1]],
        [[1, 1, 1, 0], [0, 1, -1, -1]],
    ),
    4: (
        [
            [4, 0, -5, 0, 1, 0],
            [0, -4, -4, 1, 1, 0],
            [0, 4, -4, -1, 1, 0],
            [0, -2, -1, 2, 1, 0],
            [0, 2, -1, -2, 1, 0],
            [0, 4, 0, -5, 0, 1],
        ],
        [
            [1 / 4, 0, 0],
            [-1 / 6, -1 / 6, -1 / 6],
            [-1 / 6, 1 / 6, -1 / 6],
            [1 / 24, 1 / 12, 1 / 6],
            [1 / 24, -1 / 12, 1 / 6],
            [0, 0, 1],
        ],
        [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]],
    ),
}


class Winograd:
    """One 3x3 kernel, prepared for a stride and a padding of 1."""

    def __init__(self, weight: Tensor, tile: int):
        self._tile = tile
        self._spread, widen, gather = (weight.new_tensor(rows) for rows in _TRANSFORMS[tile])
        self._gather = torch.kron(gather, gather)
        outputs, inputs = weight.shape[:2]
        taps = weight.permute(2, 3, 1, 0).reshape(9, -1)
        self._kernel = (torch.kron(widen, widen) @ taps).view(-1, inputs, outputs)

    def __call__(self, images: Tensor) -> Tensor:
        count, channels, height, width = images.shape
        tile, side = self._tile, self._tile + 2
        rows, columns = math.ceil(height / tile), math.ceil(width / tile)
        margins = (0, 0, 1, columns * tile - width + 1, 1, rows * tile - height + 1)
        pixels = functional.pad(images.permute(0, 2, 3, 1), margins)

        # Cut overlapping tiles and transform them, across and then down.
        strips = pixels.unfold(1, side, tile).movedim(-1, 0)
        strips = (self._spread @ strips.reshape(side, -1)).view(strips.shape)
        tiles = strips.unfold(3, side, tile).movedim(-1, 1)
        tiles = self._spread @ tiles.reshape(side, side, -1)

        products = torch.bmm(tiles.view(side * side, -1, channels), self._kernel)
        done = (self._gather @ products.flatten(1)).view(tile, tile, count, rows, columns, -1)
        joined = done.permute(2, 3, 0, 4, 1, 5).reshape(count, rows * tile, columns * tile, -1)
        return joined[:, :height, :width].contiguous().permute(0, 3, 1, 2)
