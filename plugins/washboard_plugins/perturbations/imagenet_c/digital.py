"""ImageNet-C's resampling and compression."""

from collections.abc import Iterator

import cv2
import numpy as np
import PIL.Image

import washboard as wb
from washboard_plugins.perturbations._filters import gaussian_taps, smooth
from washboard_plugins.perturbations._random import WORDS, words
from washboard_plugins.perturbations.imagenet_c import Corruption, Parameters, Settings


class ElasticTransform(Corruption):
    """Small random ripples. As in published benchmarks, labels stay in place."""

    name = "elastic_transform"
    parameters = Parameters(gain=(0, 12.5, 16.25, 21.25, 25, 30))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = wb.size_of(image)
        taps = [gaussian_taps(0.01 * length, reach=3) for length in (width, height)]
        draws = words((2, height, width), rng).view(np.int16) * np.float32(0.01 * height / WORDS)
        across, down = (smooth(draw, taps[0], taps[1], cv2.BORDER_REFLECT) for draw in draws)
        y, x = np.indices((height, width), np.float32, sparse=True)
        for (gain,) in settings:
            maps = across * gain + x, down * gain + y
            yield cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


class Pixelate(Corruption):
    """A lower resolution, blown up again."""

    name = "pixelate"
    parameters = Parameters(scale=(1, 0.6, 0.5, 0.4, 0.3, 0.25))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        picture = PIL.Image.fromarray(image)
        for (scale,) in settings:
            width, height = (max(int(length * scale), 1) for length in picture.size)
            small = picture.resize((width, height), PIL.Image.Resampling.BOX)
            yield np.array(small.resize(picture.size, PIL.Image.Resampling.NEAREST))


class JpegCompression(Corruption):
    """JPEG artefacts."""

    name = "jpeg_compression"
    parameters = Parameters(quality=(100, 25, 18, 15, 10, 7))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        bgr = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        for (quality,) in settings:
            _, data = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, round(quality)])
            yield np.asarray(cv2.imdecode(data, cv2.IMREAD_COLOR_RGB))
