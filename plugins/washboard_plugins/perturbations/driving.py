"""What a car's camera meets. Shapes are drawn in proportion to the frame, whatever its size."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import gaussian, grey_to_rgb, to_bytes
from washboard_plugins.perturbations._random import SIGMA, normal
from washboard_plugins.perturbations._severity import Corruption, Parameters, Settings

_GAMMA = 2.2
_SLANTS = (-0.35, 0.35)


class Lasting(Corruption):
    """A corruption whose random layout lasts from one frame of a clip to the next."""

    hold_still: bool = Field(
        True, description="Whether it stays in place through a clip, as it does in life."
    )

    def random_stream(self, scene: wb.Scene) -> wb.Rng:
        return scene.clip_rng(self.name) if self.hold_still else scene.rng(self.name)


class Rain(Lasting):
    """Streaks of rain, in air that grows grey and soft."""

    name = "rain"
    parameters = Parameters(
        drops=(0, 0.1, 0.25, 0.45, 0.7, 1),
        haze=(0, 0.08, 0.16, 0.26, 0.37, 0.5),
        softness=(0, 0.5, 0.7, 1, 1.4, 1.9),
    )

    slant: float | None = Field(
        None,
        ge=-1,
        le=1,
        description="How far drops drift sideways as they fall. By default, random.",
    )

    def random_stream(self, scene: wb.Scene) -> wb.Rng:
        return scene.rng(self.name)  # each frame has new drops; what lasts is the wind

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        for scene in scenes:
            rain = self
            if self.hold_still and scene.clip is not None and self.slant is None:
                rain = Rain(slant=scene.clip_rng(self.name).uniform(*_SLANTS))
            yield from Corruption.perturb(rain, [scene], strengths, subject)

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = canvas = _canvas(image, 640)
        count = height * width // 100
        starts = rng.uniform(-30, (width + 30, height), (count, 2))
        wind = rng.uniform(*_SLANTS) if self.slant is None else self.slant
        slants = rng.normal(wind, 0.03, count)
        falls = np.column_stack([slants, np.ones(count)]) * rng.uniform(8, 34, (count, 1))
        lines = np.stack([starts, starts + falls], 1).astype(np.int32)
        for drops, haze, softness in settings:
            streaks = np.zeros(canvas, np.uint8)
            for depth, shine in enumerate((45, 80, 130)):
                falling = lines[depth : round(drops * count) : 3]
                cv2.polylines(streaks, list(falling), False, shine, 1, cv2.LINE_AA)
            scene = gaussian(image, softness * max(tools.size_of(image)) / 640)
            scene = cv2.convertScaleAbs(scene, alpha=1 - haze, beta=110 * haze)
            yield _screen(scene, grey_to_rgb(_fitted(gaussian(streaks, 0.6), image)))


class SunFlare(Lasting):
    """A low sun in view: glare, rays and ghosts of the aperture."""

    name = "sun_flare"
    parameters = Parameters(power=(0, 0.5, 1.2, 2.4, 4.5, 8))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, width = canvas = _canvas(image, 320)
        sun = rng.uniform((0.15, 0.05), (0.85, 0.35)) * (width, height)
        y, x = np.indices(canvas, np.float32) - sun[::-1, None, None].astype(np.float32)
        distance = np.hypot(x, y) / np.float32(np.hypot(height, width))
        rays = np.cos(3 * np.arctan2(y, x) + rng.uniform(0, np.pi)) ** 2
        light = (1 + 0.7 * rays**8) * 0.011 / (distance**2 + 0.002) ** 0.8
        for along, radius in rng.uniform((0.5, 4), (2, 20), (5, 2)).tolist():
            across, down = (along * (np.array([width, height]) / 2 - sun)).tolist()
            light += 0.07 * (radius - np.hypot(x - across, y - down)).clip(0, 1.5)
        light = cv2.merge([light * tint for tint in (1, 0.88, 0.68)])
        for (power,) in settings:
            yield _screen(image, _fitted(to_bytes(1 - np.exp(-power * light), 255), image))


class Shadow(Lasting):
    """Hard shadows across the lower part of the frame, as trees and buildings cast."""

    name = "shadow"
    parameters = Parameters(
        cover=(0.15, 0.25, 0.35, 0.45, 0.55, 0.65), depth=(0, 0.35, 0.5, 0.65, 0.78, 0.88)
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        height, _ = canvas = _canvas(image, 640)
        ranks = _patches(canvas, (9, 3), (1, 0.5, 0.3, 0.2), rng)  # flat, as on a road
        ground = np.interp(np.arange(height) / height, (0.35, 0.55), (0, 1)).astype(np.float32)
        for cover, depth in settings:
            shade = ((cover - ranks) * 25).clip(0, 1) * ground[:, None]
            # Shade is lit by the sky, so it keeps more blue.
            lost = cv2.merge([to_bytes(shade, 255 * depth * tint) for tint in (1, 0.98, 0.93)])
            yield cv2.multiply(image, ~_fitted(lost, image), scale=1 / 255)


class LensDirt(Lasting):
    """Smears and specks of dirt on the lens, out of focus."""

    name = "lens_dirt"
    parameters = Parameters(
        cover=(0, 0.1, 0.2, 0.32, 0.46, 0.62), opacity=(0, 0.7, 0.78, 0.85, 0.9, 0.95)
    )

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        canvas = _canvas(image, 320)
        ranks = _patches(canvas, (canvas[0] // 40 + 1, canvas[1] // 40 + 1), (1, 0.8, 0.4), rng)
        for cover, opacity in settings:
            dirt = gaussian((1.3 - 1.3 * ranks / cover).clip(0, 0.6) / 0.6, 1.5)
            hidden = grey_to_rgb(to_bytes(dirt, 255 * opacity))
            mud = cv2.merge([to_bytes(dirt, opacity * tint) for tint in (72, 56, 38)])
            left = cv2.multiply(image, ~_fitted(hidden, image), scale=1 / 255)
            yield cv2.add(left, _fitted(mud, image))


class LowLight(Corruption):
    """Dusk to night: less light on the sensor, and more noise."""

    name = "low_light"
    parameters = Parameters(stops=(0, 1.2, 2.4, 3.6, 4.8, 6), noise=(0, 2, 3, 4, 5, 6))

    def corrupt(self, image: wb.Image, settings: Settings, rng: wb.Rng) -> Iterator[wb.Image]:
        field = normal(image.shape, rng)
        for stops, noise in settings:
            # Gamma encoding is near a square root, which makes photon noise even at all levels.
            gain = 2 ** (-stops / _GAMMA)
            yield cv2.addWeighted(image, gain, field, noise / SIGMA, 0, dtype=cv2.CV_8U)


def _canvas(image: wb.Image, longer: int) -> wb.Size:
    """Return a size with the image's proportions and this longer side."""
    height, width = tools.size_of(image)
    scale = longer / max(height, width)
    return max(round(height * scale), 2), max(round(width * scale), 2)


def _fitted(layer: wb.Array, image: wb.Image) -> wb.Array:
    """Resize a layer to cover the image."""
    method = cv2.INTER_AREA if len(layer) > len(image) else cv2.INTER_LINEAR
    return cv2.resize(layer, tools.size_of(image)[::-1], interpolation=method)


def _screen(image: wb.Image, light: wb.Image) -> wb.Image:
    """Add light by the screen blend, which nears white and never clips."""
    return np.invert(cv2.multiply(~image, ~light, scale=1 / 255))


def _patches(size: wb.Size, cells: wb.Size, octaves: tuple[float, ...], rng: wb.Rng) -> wb.Array:
    """A smooth random field, spread evenly over 0 to 1, so that a threshold gives a share."""
    field = np.zeros(size, np.float32)
    for octave, weight in enumerate(octaves):
        coarse = rng.standard_normal((cells[0] << octave, cells[1] << octave), np.float32)
        field += weight * cv2.resize(coarse, size[::-1], interpolation=cv2.INTER_CUBIC)
    shares = np.linspace(0, 1, 33)
    return np.interp(field, np.quantile(field[::4, ::4], shares), shares).astype(np.float32)
