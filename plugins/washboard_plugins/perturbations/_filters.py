"""Filters and conversions that several perturbations share."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

import washboard as wb
from washboard import tools

_FAINTEST_TAP = 5e-4
_LEAST_VARIANCE = 3.5  # in the pixels of a pyramid's smallest copy; less would alias
_LARGEST_DIRECT_KERNEL = 129  # in cells; OpenCV applies a larger one by Fourier transforms
_CHUNK = 1 << 15


@lru_cache(maxsize=256)
def gaussian_taps(sigma: float, reach: float = 4) -> wb.Array:
    """A Gaussian kernel that ends `reach` sigmas from its centre, as SciPy's does."""
    return cv2.getGaussianKernel(2 * int(reach * sigma + 0.5) + 1, sigma, cv2.CV_32F)


def separable(
    image: wb.Array, across: wb.Array, down: wb.Array, border: int = cv2.BORDER_REPLICATE
) -> wb.Array:
    """Filter along the rows by one kernel, and along the columns by another."""
    if image.dtype == np.uint8:
        return cv2.sepFilter2D(image, -1, across, down, borderType=border)
    # On floats, two plain filters take half the time of OpenCV's separable one.
    rows_done = cv2.filter2D(image, -1, across.reshape(1, -1), borderType=border)
    return cv2.filter2D(rows_done, -1, down.reshape(-1, 1), borderType=border)


def smooth(
    image: wb.Array, across: wb.Array, down: wb.Array, border: int = cv2.BORDER_REPLICATE
) -> wb.Array:
    """Filter by two Gaussian kernels. Wide ones run on a smaller copy, at a cost near constant."""
    variances = [_variance(across), _variance(down)]
    halvings = int(math.log(max(min(variances) / _LEAST_VARIANCE, 1), 4))
    if not halvings:
        return separable(image, across, down, border)
    step = 2**halvings
    left, top = (step * (len(taps) // 2 // step + 1) for taps in (across, down))
    # Going down the pyramid and up again has a variance of its own.
    sigmas = [math.sqrt(variance - 2 * (step**2 - 1) / 3) / step for variance in variances]
    height, width = tools.size_of(image)
    needed = np.s_[
        top // step - 2 : (top + height) // step + 3, left // step - 2 : (left + width) // step + 3
    ]
    planes = []
    for plane in cv2.split(image):  # OpenCV's pyramids are much faster on single planes
        layer = cv2.copyMakeBorder(plane, top, top, left, left, border)
        for _ in range(halvings):
            layer = cv2.pyrDown(layer)
        layer = separable(layer, gaussian_taps(sigmas[0]), gaussian_taps(sigmas[1]))[needed]
        for _ in range(halvings):
            layer = cv2.pyrUp(layer)
        planes.append(layer[2 * step : 2 * step + height, 2 * step : 2 * step + width])
    return cv2.merge(planes)


def gaussian(image: wb.Array, sigma: float) -> wb.Array:
    """A Gaussian blur with scikit-image's kernel and border."""
    taps = gaussian_taps(sigma)
    return smooth(image, taps, taps)


def _variance(taps: wb.Array) -> float:
    return float(taps.ravel() @ (np.arange(len(taps)) - len(taps) // 2) ** 2)


def streaks(
    image: wb.Array, degrees: float, shapes: Iterable[Sequence[float]]
) -> Iterator[wb.Array]:
    """Smear along one direction by half a Gaussian, for each (radius, sigma). It gives float32."""
    trails = [_half_gaussian(radius, sigma) for radius, sigma in shapes]
    direction = np.array([math.sin(math.radians(degrees)), math.cos(math.radians(degrees))])
    offsets = np.ceil(np.arange(max(map(len, trails)))[:, None] * direction - 0.5).astype(int)
    (top, left), (bottom, right) = -offsets.min(0), offsets.max(0)
    padded = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_REPLICATE)
    padded = padded.astype(np.float32)
    corners = offsets - offsets.min(0)
    for weights in trails:
        yield _sum_of_windows(padded, tools.size_of(image), corners[: len(weights)], weights)


def _half_gaussian(radius: float, sigma: float) -> wb.Array:
    weights = np.exp(-0.5 * (np.arange(round(2 * radius) + 1) / sigma) ** 2)
    weights = weights[weights > _FAINTEST_TAP * weights.sum()]
    return weights / weights.sum()


def _sum_of_windows(
    values: wb.Array, size: wb.Size, corners: wb.Array, weights: wb.Array
) -> wb.Array:
    """The weighted sum of the windows of this size whose top left corners lie along a line."""
    (top, left), (rows, columns) = corners.min(0), abs(corners[-1] - corners[0]) + 1
    if rows * columns > _LARGEST_DIRECT_KERNEL:
        half = len(weights) // 2
        total = _sum_of_windows(values, size, corners[:half], weights[:half])
        return cv2.add(total, _sum_of_windows(values, size, corners[half:], weights[half:]), total)
    kernel = np.zeros((rows, columns))  # OpenCV skips its zeros
    np.add.at(kernel, (corners[:, 0] - top, corners[:, 1] - left), weights)
    height, width = size
    covered = values[top : top + height + rows - 1, left : left + width + columns - 1]
    return cv2.filter2D(covered, -1, kernel, anchor=(0, 0))[:height, :width]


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


def padded_rows(image: wb.Image, margin: int) -> wb.Array:
    """The image with a mirrored margin on every side, and each row's RGB values in one line."""
    padded = cv2.copyMakeBorder(image, margin, margin, margin, margin, cv2.BORDER_REFLECT_101)
    return padded.reshape(len(padded), -1)


def look_up(table: wb.Array, places: wb.Array) -> wb.Array:
    """The flattened table's entry at each place."""
    flat = places.ravel()
    found = np.empty(flat.shape, table.dtype)
    # `take` widens its indexes to 64 bits, which is cheap only within the processor's cache.
    for start in range(0, flat.size, _CHUNK):
        part = slice(start, start + _CHUNK)
        table.take(flat[part], out=found[part], mode="wrap")
    return found.reshape(places.shape)


def to_bytes(values: wb.Array, scale: float = 1) -> wb.Array:
    """Scale values that are not negative, then round and clip them to uint8."""
    return cv2.convertScaleAbs(values, alpha=scale)


def grey_to_rgb(plane: wb.Array) -> wb.Array:
    return cv2.cvtColor(plane, cv2.COLOR_GRAY2RGB)


def to_rgba(image: wb.Image) -> wb.Array:
    """The image with a fourth channel, because pixels of four bytes are much quicker to move."""
    return cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)


def from_rgba(pixels: wb.Array) -> wb.Image:
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
