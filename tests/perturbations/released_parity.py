"""What the tests and the benchmark share to compare the released forms with imagenet-c."""

from pathlib import Path

import numpy as np

from washboard.testing import picture
from washboard_plugins.perturbations.imagenet_c.released import SIZE, ReleasedCorruption

PINNED = Path(__file__).with_name("imagenet_c_pixels.npz")
"""The package's own pixels for `card()`, which `benchmarks/released.py pin` writes."""
PINNED_PIXELS = np.s_[7::18, 7::18]  # with the last row and column
DETERMINISTIC = (
    "defocus_blur", "zoom_blur", "brightness", "contrast", "pixelate", "jpeg_compression",
    "gaussian_blur", "saturate",
)  # fmt: skip
# These draw the same numbers in the same order as the package.
PAIRED = ("motion_blur", "frost", "fog", "elastic_transform")


class PackagesDraws:
    """Gives a kernel the numbers that the package gets after `np.random.seed(seed)`."""

    def __init__(self, seed):
        state = np.random.RandomState(seed)
        self.uniform, self.integers = state.uniform, state.randint
        self.random = lambda shape, dtype: state.random_sample(shape).astype(dtype)


def card():
    return picture(SIZE)


def before_jpeg(image, name, severity, seed):
    rng = PackagesDraws(seed) if name in PAIRED else np.random.default_rng(seed)
    return ReleasedCorruption(corruption=name, jpeg_quality=None).apply(image, severity, rng)
