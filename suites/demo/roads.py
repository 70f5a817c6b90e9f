"""Synthetic road scenes, whose steering angle follows from the road's curve and the car's place."""

from dataclasses import dataclass

import cv2
import numpy as np

import washboard as wb

HEIGHT, WIDTH, HORIZON = 120, 240, 48
DEGREES_PER_CURVE, _DEGREES_PER_OFFSET = 36, 6


@dataclass(frozen=True)
class Road:
    seed: int
    curve: float
    """From -1, a sharp left, to 1."""
    offset: float
    """How far right of the car the road's middle lies."""

    def grid(self) -> tuple[wb.Array, ...]:
        """The row and column of the scene that each pixel shows."""
        return np.indices((HEIGHT, WIDTH), np.float32, sparse=True)

    def __call__(self) -> wb.Image:
        rng = np.random.default_rng(self.seed)
        rows, columns = self.grid()
        near = ((rows - HORIZON) / (HEIGHT - HORIZON)).clip(0.01, 1)
        middle = WIDTH * (0.5 + 0.42 * self.curve * (1 - near) ** 2 + 0.2 * self.offset * near)
        across = np.abs(columns - middle) / (WIDTH * (0.015 + rng.uniform(0.34, 0.44) * near))
        dashes = np.sin(9 / (near + 0.15) + rng.uniform(0, 6)) > 0
        ridge = HORIZON - 6 - 5 * np.sin(columns / rng.uniform(14, 40) + rng.uniform(0, 6))
        layers = [
            (rows >= 0, rng.normal((120, 170, 230), 10) + 1.2 * rows[..., None]),
            (rows > ridge, rng.normal((85, 110, 115), 8)),
            (rows >= HORIZON, rng.normal((95, 130, 65), 12)),
            ((rows >= HORIZON) & (across < 1), rng.normal(88, 12)),
            ((rows >= HORIZON) & (np.abs(across - 0.92) < 0.03), 225),
            ((rows >= HORIZON) & (across < 0.025) & dashes, (230, 200, 90)),
        ]
        scene = np.zeros((HEIGHT, WIDTH, 3))
        for region, colour in layers:
            scene = np.where(region[..., None], colour, scene)
        grain = rng.normal(0, 7, (HEIGHT, WIDTH, 1)) * near[..., None]
        lit = (scene + grain) * rng.uniform(0.85, 1.05)
        return cv2.GaussianBlur(lit.clip(0, 255).astype(np.uint8), (3, 3), 0.6)


class SyntheticRoads(wb.Dataset):
    """Road scenes that are drawn, not photographed."""

    name = "synthetic_roads"
    tasks = ("steering",)

    count: int = 100
    first: int = 0

    def read(self) -> wb.Data:
        samples = []
        for seed in range(self.first, self.first + self.count):
            curve, offset = np.random.default_rng([seed, 1]).uniform(-1, 1, 2).tolist()
            angle = DEGREES_PER_CURVE * curve + _DEGREES_PER_OFFSET * offset
            samples.append(wb.Sample(f"road-{seed}", Road(seed, curve, offset), angle))
        return wb.Data(samples, {"unit": "degrees"})


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [SyntheticRoads]
