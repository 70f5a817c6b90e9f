"""The conditions that the built-in predictors learn from, written as a suite's scenarios are.

None is `distortion` or of the `unseen` bundle, so those stay a fair test.
"""

from typing import Any

import numpy as np

_EXPOSURES = {"dim": "value_darker@0.4", "dark": "value_darker@0.65", "flat": "contrast/1"}
_EPSILONS = {
    "calibrated_gaussian": (2, 4, 8, 16, 28),
    "salt_and_pepper": (4, 8, 16, 28),
    "fgsm": (0.25, 1, 4, 12, 28),
}
_IN_POOR_LIGHT = tuple(
    {"type": "chain", "as": f"{light}_{name}_{epsilon}", "steps": [first, f"{name}@{epsilon}"]}
    for light, first in _EXPOSURES.items()
    for name, epsilons in _EPSILONS.items()
    for epsilon in epsilons
)
_CAMERA: tuple[dict[str, Any], ...] = (
    {"type": "value_darker", "strengths": [0.3, 0.5, 0.65, 0.8, 0.9]},
    *({"type": name} for name in ("low_light", "contrast", "brightness")),
    {"type": "saturation_darker", "levels": [3, 4, 5]},
    {"type": "blur", "strengths": [1, 1.4, 2, 2.9, 4, 5.9]},
    *({"type": f"{name}_darker", "levels": [2, 3, 4]} for name in ("red", "green", "blue")),
)
_WEATHER = tuple(
    {"type": name, "levels": [1, 3, 5]}
    for name in ("shadow", "rain", "sun_flare", "lens_dirt", "spatter")
)

FURTHER: tuple[dict[str, Any], ...] = (*_CAMERA, *_WEATHER, *_IN_POOR_LIGHT)
"""What calibration adds to the benchmark."""


def _epsilons(least: float, count: int) -> list[float]:
    return np.geomspace(least, 32, count).round(2).tolist()


# A few long steps leave much the same marks as the benchmark's forty, at a tenth of the cost.
_PGD_STEPS = {0.25: 2, 0.5: 2, 1: 3, 2: 3, 4: 4, 8: 5, 16: 6, 32: 6}
_PGD_STEP_SIZES = (0.25, 0.5, 0.7, 1.3, 2, 3, 5, 8)
_SHORT_PGD = tuple(
    {
        "type": "pgd",
        "as": f"pgd_{epsilon}",
        "strengths": [epsilon],
        "steps": steps,
        "step_size": size,
    }
    for (epsilon, steps), size in zip(_PGD_STEPS.items(), _PGD_STEP_SIZES, strict=True)
)
_RUINOUS: tuple[dict[str, Any], ...] = (
    {"type": "noise", "levels": [2, 3, 4, 5]},
    {"type": "blur", "levels": [4, 5]},
    {"type": "value_darker", "levels": [5]},
    {"type": "value_lighter", "levels": [3, 4, 5]},
)

PRACTICE: tuple[dict[str, Any], ...] = (
    {"type": "calibrated_gaussian", "strengths": _epsilons(3, 10)},
    {"type": "salt_and_pepper", "strengths": _epsilons(5, 8)},
    {"type": "fgsm", "strengths": _epsilons(0.25, 32)},
    *_SHORT_PGD,
    *_IN_POOR_LIGHT[::2],
    *_CAMERA,
    *_RUINOUS,
)
"""What the critic learns from. It has no weather, so calibration sees how it errs on new things."""
