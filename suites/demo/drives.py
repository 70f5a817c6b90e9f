"""Drives along the synthetic roads, as a driver who keeps to the middle would record them."""

import math

import numpy as np
from roads import DEGREES_PER_CURVE, Road

import washboard as wb

FPS = 10


class SyntheticDrives(wb.Dataset):
    """Drives on winding roads that are drawn, not photographed."""

    name = "synthetic_drives"
    tasks = ("steering",)

    count: int = 6
    seconds: int = 15
    first: int = 0

    def read(self) -> wb.Data:
        samples = []
        for seed in range(self.first, self.first + self.count):
            rng = np.random.default_rng([seed, 2])
            sharpest, period, phase = rng.uniform((0.4, 8, 0), (0.9, 16, math.tau)).tolist()
            for frame in range(self.seconds * FPS):
                curve = round(sharpest * math.sin(phase + math.tau * frame / FPS / period), 4)
                road, angle = Road(seed, curve, 0), DEGREES_PER_CURVE * curve
                drive, facts = f"drive-{seed}", {"road": seed, "curve": curve}
                samples.append(wb.Sample(f"{drive}/{frame}", road, angle, drive, metadata=facts))
        return wb.Data(samples, {"unit": "degrees"}, sequence=True)


@wb.hookimpl
def washboard_plugins() -> list[type[wb.Plugin]]:
    return [SyntheticDrives]
