"""Random changes that belong to no basis, so that a model learns more than its list.

They follow PRIME (Modas et al. 2022) and PixMix (Hendrycks et al. 2022): a few wide families of
tone curves, filters and overlays. None moves a pixel, so every label stays true.
"""

import cv2
import numpy as np

import washboard as wb

_CURVE_POINTS = 5
_WIDEST_FILTER = 0.03  # of the image's longer side, to each side of a pixel
_MOST_TAPS = 8
_STRONGEST_OVERLAY = 0.75


def surprise(image: wb.Image, rng: wb.Rng) -> wb.Image:
    """The image after one or two such changes."""
    changes = (_toned, _filtered, _overlaid, _overlaid)
    for index in rng.permutation(len(changes))[: rng.integers(1, 3)]:
        image = changes[index](image, rng)
    return image


def _toned(image: wb.Image, rng: wb.Rng) -> wb.Image:
    """A rising curve through random points, which uses a random part of the range."""
    span = rng.uniform(0.3, 1)
    rises = np.append(0, rng.dirichlet(np.full(_CURVE_POINTS - 1, 4.0)).cumsum())
    points = 255 * (rng.uniform(0, 1 - span) + span * rises)
    curve = np.interp(np.arange(256), np.linspace(0, 255, _CURVE_POINTS), points)
    return cv2.LUT(image, curve.round().astype(np.uint8))


def _filtered(image: wb.Image, rng: wb.Rng) -> wb.Image:
    """A kernel of a few random taps, symmetric so that nothing moves."""
    reach = rng.integers(1, 2 + int(_WIDEST_FILTER * max(image.shape)))
    kernel = np.zeros((2 * reach + 1,) * 2, np.float32)
    taps = rng.integers(2, _MOST_TAPS + 1)
    spread = rng.normal(0, reach / 3, (2, 2)) @ rng.normal(0, 1, (2, taps))
    rows, columns = reach + spread.round().clip(-reach, reach).astype(int)
    np.add.at(kernel, (rows, columns), 1)
    kernel[reach, reach] += 1
    kernel = kernel + kernel[::-1, ::-1]
    return cv2.filter2D(image, -1, kernel / kernel.sum())


def _overlaid(image: wb.Image, rng: wb.Rng) -> wb.Image:
    """A random texture, from clouds to specks, laid over the image."""
    field = _texture(image.shape[0], image.shape[1], rng)
    shade = 255 * (rng.uniform(0.1, 0.9) + rng.normal(0, 0.05, 3))
    contrast = 255 * rng.uniform(0.05, 0.3)
    if rng.random() < 0.5:  # only its peaks stand out
        field = 2 * rng.choice([-1, 1]) * np.maximum(field - np.float32(rng.uniform(0, 2)), 0)
    planes = [cv2.addWeighted(field, contrast, field, 0, own, dtype=cv2.CV_8U) for own in shade]
    share = rng.uniform(0.15, _STRONGEST_OVERLAY)
    return cv2.addWeighted(image, 1 - share, cv2.merge(planes), share, 0)


def _texture(height: int, width: int, rng: wb.Rng) -> wb.Array:
    """Noise of unit variance, summed over scales whose weights follow a random power law."""
    growth, field = rng.uniform(0.3, 1.3), np.zeros((1, 1), np.float32)
    for level, cell in enumerate(2 ** np.arange(max(height, width).bit_length() - 2, -1, -1)):
        size = (-(-width // int(cell)), -(-height // int(cell)))
        detail = rng.random(size[::-1], np.float32)
        field = cv2.resize(field, size) + np.float32(growth**level) * detail
    return (field - field.mean()) / max(field.std(), 1e-6)
