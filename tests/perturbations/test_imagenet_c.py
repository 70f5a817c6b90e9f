import cv2
import imagecorruptions
import numpy as np
import pytest

from perturbations import parity
from washboard_plugins.corruptions import corrupt, get_corruption_names

SEVERITIES = range(1, 6)


@pytest.mark.parametrize("name", parity.DETERMINISTIC)
def test_deterministic_corruptions_match_pixel_by_pixel(name, photo):
    for severity in SEVERITIES:
        theirs = imagecorruptions.corrupt(photo, severity, name)
        assert parity.share_off(corrupt(photo, severity, name), theirs) <= 0.001, severity


@pytest.mark.parametrize("name", parity.RANDOM)
def test_random_corruptions_match_in_distribution(name, photo):
    for severity in SEVERITIES:
        brightness, change, *octaves = parity.gaps(name, severity, photo)
        assert brightness <= 0.03, severity
        assert change <= 0.03, severity
        assert max(octaves) <= 0.1, severity


@pytest.mark.parametrize("name", parity.DETERMINISTIC)
def test_the_rounding_of_sizes_is_the_packages(name):
    rng = np.random.default_rng(0)
    for severity, size in zip([*SEVERITIES] * 5, rng.integers(32, 130, (25, 2)), strict=True):
        image = rng.integers(256, size=(*size, 3), dtype=np.uint8)
        theirs = imagecorruptions.corrupt(image, severity, name)
        assert parity.share_off(corrupt(image, severity, name), theirs) <= 0.001, (severity, size)


@pytest.mark.parametrize("name", ["brightness", "saturate"])
def test_black_and_grey_take_the_packages_hue(name):
    greys = np.dstack([np.arange(1024).reshape(32, 32) // 4] * 3).astype(np.uint8)
    for severity in SEVERITIES:
        theirs = imagecorruptions.corrupt(greys, severity, name)
        assert parity.share_off(corrupt(greys, severity, name), theirs) == 0


@pytest.mark.parametrize("name", get_corruption_names("all"))
def test_a_fractional_severity_is_milder_than_the_next_whole_one(name, frame):
    frame = cv2.blur(frame, (5, 5))
    faint, half, whole = (cv2.norm(corrupt(frame, s, name, seed=1), frame) for s in (0.01, 0.6, 1))
    assert faint < half < whole


@pytest.mark.parametrize("name", parity.RANDOM)
def test_the_seed_decides_the_draws(name, frame):
    first, again, other = (corrupt(frame, 3, name, seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
