"""ImageNet-C's resampling and compression."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
import PIL.Image

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._filters import from_rgba, gaussian_taps, smooth, to_rgba
from washboard_plugins.perturbations._random import signed_integers
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings


class ElasticTransform(Corruption):
    """A random elastic warp. As in published benchmarks, labels stay in place."""

    name = "elastic_transform"
    parameters = Parameters(gain=(0, 12.5, 16.25, 21.25, 25, 30))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = tools.size_of(image)
        taps = [gaussian_taps(0.01 * length, reach=3) for length in (width, height)]
        across, down = (
            smooth(draws.astype(np.float32), taps[0], taps[1], cv2.BORDER_REFLECT)
            for draws in signed_integers((2, height, width), rng)
        )
        unit = 0.01 * height / 2**32  # so that the draws span 1% of the height
        pixels = to_rgba(image)
        for (gain,) in settings:
            shifts = across * (gain * unit), down * (gain * unit)
            flags = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
            yield from_rgba(cv2.remap(pixels, *shifts, flags, borderMode=cv2.BORDER_REFLECT))


class Pixelate(Corruption):
    """A lower resolution, blown up again."""

    name = "pixelate"
    parameters = Parameters(scale=(1, 0.6, 0.5, 0.4, 0.3, 0.25))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = tools.size_of(image)
        sideways = cv2.transpose(to_rgba(image))  # whole rows are the quickest to add and repeat
        for (scale,) in settings:
            rows, columns = (max(int(length * scale), 1) for length in (height, width))
            small = _shrink_rows(cv2.transpose(_shrink_rows(sideways, columns)), rows)
            lines = from_rgba(small.take(_nearest(columns, width), 1))
            yield lines.take(_nearest(rows, height), 0)


def _shrink_rows(pixels: wb.Array, rows: int) -> wb.Array:
    """Pillow's box filter along one axis, in a third of its time."""
    firsts, counts = _boxes(len(pixels), rows)
    shrunk = np.empty((rows, *pixels.shape[1:]), np.uint8)
    for count in set(counts.tolist()):
        alike = counts == count
        members = firsts[alike] + np.arange(count)[:, None]
        sums = pixels[members].sum(axis=0, dtype=np.uint16, initial=count // 2)
        shrunk[alike] = sums // count
    return shrunk


@keep(megabytes=4)
def _boxes(long: int, short: int) -> wb.Array:
    """Where each of Pillow's boxes starts on a line, and how many pixels it holds.

    A pixel can lie on the very edge of a box, so this follows the steps of Pillow's arithmetic.
    """
    side = long / short
    centres = (np.arange(short)[:, None] + 0.5) * side
    starts, stops = np.floor(centres - side / 2 + 0.5), np.floor(centres + side / 2 + 0.5)
    places = starts + np.arange(math.ceil(side) + 1)
    offsets = (places - centres + 0.5) * (1 / side)
    inside = (places < stops) & (offsets > -0.5) & (offsets <= 0.5)
    return np.array([starts[:, 0] + inside.argmax(axis=1), inside.sum(axis=1)], int)


@keep(megabytes=4)
def _nearest(short: int, long: int) -> wb.Array:
    """The pixels that Pillow repeats to enlarge a line. OpenCV breaks ties differently."""
    line = PIL.Image.fromarray(np.arange(short, dtype=np.int32)[None])
    return np.asarray(line.resize((long, 1), PIL.Image.Resampling.NEAREST))[0]


class JpegCompression(Corruption):
    """JPEG artefacts."""

    name = "jpeg_compression"
    parameters = Parameters(quality=(100, 25, 18, 15, 10, 7))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        return (through_jpeg(image, round(quality)) for (quality,) in settings)


def through_jpeg(image: wb.Image, quality: int) -> wb.Image:
    """The image after it has been saved as a JPEG and read again."""
    bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, quality])
    return np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
