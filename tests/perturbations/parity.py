"""Measures of agreement with imagecorruptions, for the tests and for the benchmark."""

from contextlib import contextmanager
from functools import cache
from unittest import mock

import cv2
import imagecorruptions
import numpy as np

from washboard_plugins.corruptions import corrupt, get_corruption_names
from washboard_plugins.perturbations._random import SIGMA, normal

# Draws that each of these needs when both sides are fed the same random numbers.
PAIRED = {
    "gaussian_noise": 1,
    "speckle_noise": 1,
    "motion_blur": 3,
    "frost": 12,
    "fog": 3,
    "elastic_transform": 2,
    "spatter": 4,
}
# These draw in a way of their own, so they are averaged over at least this many pixels.
UNPAIRED = {"shot_noise": 1.5e6, "impulse_noise": 1.5e6, "glass_blur": 1.5e6, "snow": 3e6}
RANDOM = [*PAIRED, *UNPAIRED]
DETERMINISTIC = [name for name in get_corruption_names("all") if name not in RANDOM]


def share_off(ours, theirs):
    """The share of pixels at which any channel is more than 2 grey levels off."""
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    return (cv2.absdiff(ours, theirs).max(axis=2) > 2).mean()


def gaps(name, severity, image):
    """Relative gaps to the package: mean brightness, RMS change, then each octave's power."""

    def ours(seed):
        return corrupt(image, severity, name, seed=seed)

    def theirs(seed, repeat=0):
        own_seed = 2 * seed + repeat
        options = {"seed": own_seed} if name in {"impulse_noise", "glass_blur"} else {}
        with _fed(seed, own_seed, name in PAIRED):
            return imagecorruptions.corrupt(image, severity, name, **options)

    if name in PAIRED:
        seeds, octaves = range(PAIRED[name]), int(np.log2(min(image.shape[:2])))
    else:  # the lowest octaves hold too few frequencies to settle alone, and so count as one
        seeds, octaves = range(int(np.ceil(UNPAIRED[name] / image[..., 0].size))), 5
    wanted = statistics(image, map(theirs, seeds), octaves)
    if name in UNPAIRED:
        again = statistics(image, (theirs(seed, 1) for seed in seeds), 0)
        assert abs(again / wanted[:2] - 1).max() <= 0.01, "too few draws to judge"
    return abs(statistics(image, map(ours, seeds), octaves) / wanted - 1)


@contextmanager
def _fed(seed, own_seed, pair_fields):
    """Give the package the random numbers that our kernels get from the same seed."""
    evens, wholes = np.random.default_rng(seed), np.random.default_rng(seed)
    own = np.random.default_rng([own_seed, 1])

    def uniform(low, high, size=None):
        return low + (high - low) * (evens.random(size, np.float32) if size else evens.random())

    def paired_normal(size, loc=0, scale=1):
        return loc + scale / SIGMA * normal(size, np.random.default_rng(seed))

    # Numba recognises NumPy's own functions only, so it must compile before they are replaced.
    _compile_glass_blur()
    with mock.patch.multiple(
        np.random,
        uniform=uniform,
        randint=wholes.integers,
        normal=paired_normal if pair_fields else own.normal,
        poisson=own.poisson,
    ):
        yield


@cache
def _compile_glass_blur():
    for severity in (1, 3):  # their parameters differ in type
        imagecorruptions.corrupt(np.zeros((32, 32, 3), np.uint8), severity, "glass_blur", seed=0)


def statistics(image, results, octaves):
    height, width = image.shape[:2]
    frequency = np.hypot(np.fft.fftfreq(height)[:, None], np.fft.fftfreq(width))
    octave = np.floor(-np.log2(frequency.ravel()[1:] * 2)).clip(0, max(octaves - 1, 0)).astype(int)
    brightness, square, power = [], [], np.zeros((height, width, 2), np.float32)
    for result in results:
        change = cv2.subtract(result, image, dtype=cv2.CV_32F)
        brightness.append(np.mean(cv2.mean(result)[:3]))
        square.append(cv2.norm(change, cv2.NORM_L2SQR))
        for plane in cv2.split(change) if octaves else ():
            cv2.accumulateSquare(cv2.dft(plane, flags=cv2.DFT_COMPLEX_OUTPUT), power)
    per_octave = np.bincount(octave, power.sum(axis=2).ravel()[1:])[:octaves]
    return np.array([np.mean(brightness), np.sqrt(np.mean(square)), *per_octave])
