"""Linear filters that several perturbations share."""

import math
from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

import washboard as wb
from washboard import tools

_FAINTEST_TAP = 5e-4


def gaussian_taps(sigma: float, reach: float = 4) -> wb.Array:
    """A Gaussian kernel that ends `reach` sigmas from its centre, as SciPy's does."""
    return cv2.getGaussianKernel(2 * int(reach * sigma + 0.5) + 1, sigma, cv2.CV_32F)


def smooth(
    image: wb.Array, across: wb.Array, down: wb.Array, border: int = cv2.BORDER_REPLICATE
) -> wb.Array:
    """Filter by two Gaussian kernels. Wide ones run on a smaller copy, at a cost near constant."""
    variances = [_variance(across), _variance(down)]
    halvings = int(math.log(max(min(variances) / 3.5, 1), 4))
    if not halvings:
        return cv2.sepFilter2D(image, -1, across, down, borderType=border)
    if image.ndim == 3:  # OpenCV's pyramids are much faster on single planes
        return cv2.merge([smooth(plane, across, down, border) for plane in cv2.split(image)])
    step = 2**halvings
    left, top = (step * (len(taps) // 2 // step + 1) for taps in (across, down))
    layer = cv2.copyMakeBorder(image, top, top, left, left, border)
    for _ in range(halvings):
        layer = cv2.pyrDown(layer)
    # Going down the pyramid and up again has a variance of its own.
    sigmas = [math.sqrt(variance - 2 * (step**2 - 1) / 3) / step for variance in variances]
    layer = cv2.sepFilter2D(layer, -1, gaussian_taps(sigmas[0]), gaussian_taps(sigmas[1]))
    height, width = tools.size_of(image)
    layer = layer[
        top // step - 2 : (top + height) // step + 3, left // step - 2 : (left + width) // step + 3
    ]
    for _ in range(halvings):
        layer = cv2.pyrUp(layer)
    return layer[2 * step : 2 * step + height, 2 * step : 2 * step + width].copy()


def gaussian(image: wb.Array, sigma: float) -> wb.Array:
    """A Gaussian blur with scikit-image's kernel and border."""
    taps = gaussian_taps(sigma)
    return smooth(image, taps, taps)


def _variance(taps: wb.Array) -> float:
    return float(taps.ravel() @ (np.arange(len(taps)) - len(taps) // 2) ** 2)


def streaks(
    image: wb.Array, degrees: float, shapes: Iterable[Sequence[float]], longest: int
) -> Iterator[wb.Array]:
    """Smear along one direction by half a Gaussian, for each (radius, sigma). Gives float32."""
    direction = np.array([math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])
    offsets = np.ceil(np.arange(2 * longest + 1)[:, None] * direction - 0.5).astype(int)
    (top, left), (bottom, right) = -offsets.min(0), offsets.max(0)
    padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REPLICATE)
    padded = padded.astype(np.float32, copy=False)
    height, width = tools.size_of(image)
    corners = (offsets + np.array([top, left])).tolist()
    for radius, sigma in shapes:
        weights = np.exp(-0.5 * (np.arange(round(2 * radius) + 1) / sigma) ** 2)
        weights = weights[weights > _FAINTEST_TAP * weights.sum()]
        first, *rest = (weights / weights.sum()).tolist()
        total = padded[top : top + height, left : left + width] * first
        for (y, x), weight in zip(corners[1:], rest, strict=False):
            cv2.scaleAdd(padded[y : y + height, x : x + width], weight, total, total)
        yield total


def stretch(
    image: wb.Array,
    across: tuple[float, float],
    down: tuple[float, float],
    size: wb.Size,
) -> wb.Array:
    """Sample bilinearly on a regular grid, given as (start, step) for each axis."""
    matrix = np.array([[across[1], 0, across[0]], [0, down[1], down[0]]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, matrix, size[::-1], flags=flags, borderMode=cv2.BORDER_REPLICATE)


def to_bytes(values: wb.Array, scale: float = 1) -> wb.Array:
    """Scale values that are not negative, then round and clip them to uint8."""
    return cv2.convertScaleAbs(values, alpha=scale)


def grey_to_rgb(plane: wb.Array) -> wb.Array:
    return cv2.merge([plane] * 3)
