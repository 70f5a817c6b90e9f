"""The fast filters and samplers, each against a plain way to the same result."""

from unittest import mock

import cv2
import numpy as np
import PIL.Image
import pytest
from scipy import ndimage, stats

from washboard import testing, tools
from washboard.tools import compiling, resize
from washboard_plugins.corruptions import corrupt
from washboard_plugins.perturbations._filters import streaks
from washboard_plugins.perturbations._random import SIGMA, WORDS, normal_quantiles
from washboard_plugins.perturbations.blur import wide_blur
from washboard_plugins.perturbations.imagenet_c.blur import disc_blur
from washboard_plugins.perturbations.imagenet_c.noise import poisson_quantiles


def noise(size):
    return np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)


def middles(count):
    return (np.arange(count) + 0.5) / count


def test_the_normal_table_holds_scipys_quantiles():
    assert abs(normal_quantiles() - stats.norm.ppf(middles(WORDS), scale=SIGMA)).max() < 0.501


@pytest.mark.parametrize("photons", [3, 12.7, 60, 5000, 1e6])
@pytest.mark.parametrize("level", [0, 1, 100, 255])
def test_the_shot_noise_table_holds_scipys_quantiles(photons, level):
    counts = stats.poisson.ppf(middles(4096), photons * level / 255) if level else 0
    wanted = np.minimum(counts * 255 / photons, 255)
    assert abs(poisson_quantiles(1 / photons)[level] - wanted).max() < 0.501


@pytest.mark.parametrize("radius", [0.4, 1, 2.9, 7.5, 10])
def test_the_disc_is_a_convolution(radius):
    image, reach = testing.picture((23, 37)), int(radius)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    disc = (np.hypot(x, y) <= radius)[..., None]
    wanted = ndimage.convolve(image.astype(float), disc / disc.sum(), mode="mirror")
    assert abs(disc_blur(image, radius, 0.0) - wanted).max() < 0.501


@pytest.mark.parametrize("degrees", [-135, -90, -45, -3, 0, 20, 45])
def test_a_streak_is_a_sum_of_shifted_copies(degrees):
    plane, steps = testing.picture((30, 50))[..., 0], np.arange(41)
    weights = stats.norm.pdf(steps, scale=15)
    direction = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    copies = [ndimage.shift(plane, -np.rint(s * direction), order=0, mode="nearest") for s in steps]
    (found,) = streaks(plane, degrees, [(20, 15)])
    assert abs(found - np.average(copies, axis=0, weights=weights)).max() < 0.001


@pytest.mark.parametrize(("severity", "scale"), [(1, 0.6), (2, 0.5), (3, 0.4), (4, 0.3), (5, 0.25)])
def test_pixelate_has_pillows_boxes_at_any_size(severity, scale):
    square = noise((260, 260))
    for height in range(1, 260, 2):
        image = square[:height, : 261 - height]
        picture = PIL.Image.fromarray(image)
        size = [max(int(length * scale), 1) for length in picture.size]
        small = picture.resize(size, PIL.Image.Resampling.BOX)
        wanted = small.resize(picture.size, PIL.Image.Resampling.NEAREST)
        gap = cv2.absdiff(corrupt(image, severity, "pixelate"), np.asarray(wanted))
        assert gap.max() <= 1, height  # Pillow rounds after each axis, in an order of its own


def test_a_loop_is_compiled_even_where_nothing_can_be_stored():
    without_a_file = eval("lambda number: number + 1")
    assert tools.compiled(without_a_file)(1) == 2


@pytest.mark.parametrize("size", [(1, 1), (3, 40), (67, 5), (120, 161)])
@pytest.mark.parametrize(("kernel", "sigma"), [(7, 0), (7, 1.3), (9, 0), (23, 3.9), (107, 0)])
def test_the_compiled_blur_gives_opencvs_very_pixels(size, kernel, sigma):
    for image in (noise(size), np.full((*size, 3), 255, np.uint8)):
        wanted = cv2.GaussianBlur(image, (kernel, kernel), sigma)
        assert np.array_equal(wide_blur.quick(image, kernel, sigma), wanted)


@pytest.mark.parametrize("height", [133, 375, 512, 1021])
def test_the_compiled_resize_gives_the_plain_ones_very_pixels(height, monkeypatch):
    cropped, results = noise((height, 240))[:, 7:], []
    for way in (resize.row_sums.plain, resize.row_sums.quick):
        monkeypatch.setattr(resize, "row_sums", way)
        results.append(resize.resize(cropped, (66, 200), "area"))
    assert np.array_equal(*results)


@pytest.mark.parametrize(
    ("seconds", "quick_answer", "quick_calls"), [(1e9, [1], 0), (0, [1], 3), (0, [2], 1)]
)
def test_a_loop_takes_over_only_if_it_pays_and_agrees(
    seconds, quick_answer, quick_calls, monkeypatch
):
    monkeypatch.setattr(compiling, "_SECONDS_TO_START_NUMBA", seconds)
    quick = mock.Mock(return_value=quick_answer)
    function = tools.Quickened(mock.Mock(return_value=[1]), quick)
    assert [function() for _ in range(3)] == [[1]] * 3
    assert quick.call_count == quick_calls
