"""ImageNet-C's resampling and compression."""

from collections.abc import Iterator

import cv2
import numpy as np
import PIL.Image

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._cache import keep
from washboard_plugins.perturbations._filters import gaussian_taps, smooth
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings


class ElasticTransform(Corruption):
    """A random elastic warp. As in published benchmarks, labels stay in place."""

    name = "elastic_transform"
    parameters = Parameters(gain=(0, 12.5, 16.25, 21.25, 25, 30))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = tools.size_of(image)
        taps = [gaussian_taps(0.01 * length, reach=3) for length in (width, height)]
        draws = (rng.random((2, height, width), np.float32) - 0.5) * (0.01 * height)
        across, down = (smooth(draw, taps[0], taps[1], cv2.BORDER_REFLECT) for draw in draws)
        y, x = np.indices((height, width), np.float32, sparse=True)
        wide = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)  # remaps in a third of the time
        for (gain,) in settings:
            maps = across * gain + x, down * gain + y
            moved = cv2.remap(wide, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            yield cv2.cvtColor(moved, cv2.COLOR_RGBA2RGB)


class Pixelate(Corruption):
    """A lower resolution, blown up again."""

    name = "pixelate"
    parameters = Parameters(scale=(1, 0.6, 0.5, 0.4, 0.3, 0.25))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = tools.size_of(image)
        # With four bytes a pixel, Pillow reads the array in place and NumPy moves whole pixels.
        wide = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA)
        picture = PIL.Image.frombuffer("RGBX", (width, height), wide, "raw", "RGBX", 0, 1)
        for (scale,) in settings:
            rows, columns = (max(int(length * scale), 1) for length in (height, width))
            small = np.asarray(picture.resize((columns, rows), PIL.Image.Resampling.BOX))
            lines = cv2.cvtColor(small.take(_nearest(columns, width), 1), cv2.COLOR_RGBA2RGB)
            yield lines.take(_nearest(rows, height), 0)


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
