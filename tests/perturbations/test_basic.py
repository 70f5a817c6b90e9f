import runpy

import cv2
import numpy as np
import pytest
from pydantic import ValidationError
from scipy import stats

from perturbations.parity import share_off
from perturbations.plugins import PLUGINS
from washboard_plugins.perturbations._random import SIGMA, normal
from washboard_plugins.perturbations.combined import Combined

BASIC = PLUGINS["basic"].members


def rng(seed=0):
    return np.random.default_rng(seed)


@pytest.fixture(scope="module")
def yardstick(shared):
    return runpy.run_path(str(shared / "reference/yardstick.py"))


def test_the_bundles_make_the_published_conditions(yardstick):
    names = [*BASIC, "combined", *PLUGINS["unseen"].members]
    ids = {f"{n}/{i + 1}" for n in names for i in range(len(PLUGINS[n]().standard_levels()))}
    assert ids | {"clean"} == set(yardstick["conditions"]())
    assert len({PLUGINS[name].factor for name in BASIC}) == 9


@pytest.mark.parametrize("name", [name for name in BASIC if name != "noise"])
def test_deterministic_ones_match_the_yardstick(name, photo, yardstick):
    perturbation, conditions = PLUGINS[name](), yardstick["conditions"]()
    for level, ours in enumerate(perturbation.apply_many(photo, perturbation.levels, rng), 1):
        assert share_off(ours, conditions[f"{name}/{level}"](photo)) <= 0.001, level


@pytest.mark.parametrize(("sigma", "kernel"), [(0.3, 1), (1, 5), (3.9, 23), (7.7, 49), (13, 85)])
def test_blur_between_levels_is_opencvs(sigma, kernel, photo):
    theirs = cv2.GaussianBlur(photo, (kernel, kernel), sigma)
    assert share_off(PLUGINS["blur"]().apply(photo, sigma, rng()), theirs) <= 0.001


def test_noise_matches_the_yardstick_in_distribution(photo, yardstick):
    for sigma in PLUGINS["noise"].levels:
        ours = [PLUGINS["noise"]().apply(photo, sigma, rng(seed)) for seed in range(3)]
        theirs = [yardstick["noise"](photo, sigma) for _ in range(3)]
        assert np.mean(ours) == pytest.approx(np.mean(theirs), rel=0.03)
        changes = [sum(cv2.norm(image, photo) for image in side) for side in (ours, theirs)]
        assert changes[0] == pytest.approx(changes[1], rel=0.03)


def test_the_fast_sampler_is_normal_and_independent():
    field, other = (normal((300, 400, 3), rng(seed)) / SIGMA for seed in (0, 1))
    assert stats.kstest(field.ravel(), "norm").pvalue > 0.01
    assert abs(field).max() > 4
    for neighbour in (other, *(np.roll(field, 1, axis) for axis in range(3))):
        assert abs(np.mean(field * neighbour)) < 0.006


def test_combined_rows_match_the_yardstick_but_for_their_noise(photo, yardstick):
    keys = [*yardstick["CHANNELS"], "blur_kernel", "noise", "distortion"]
    published = [dict(zip(keys, row, strict=True)) for row in yardstick["COMBINED"]]
    assert [row.model_dump() for row in Combined().table] == published
    quiet = Combined(rows=[row | {"noise": 0} for row in published])
    for level, row in enumerate(published, 1):
        theirs = yardstick["combined"](photo, tuple((row | {"noise": 0}).values()))
        assert share_off(quiet.apply(photo, level, rng()), theirs) <= 0.001, level
        noisy = yardstick["combined"](photo, tuple(row.values()))
        ours = cv2.norm(Combined().apply(photo, level, rng()), theirs)
        assert ours == pytest.approx(cv2.norm(noisy, theirs), rel=0.03), level


def test_random_rows_follow_their_seed_and_not_their_number():
    assert Combined(random=20, seed=1).table[:3] == Combined(random=3, seed=1).table
    assert Combined(random=3, seed=1).table != Combined(random=3, seed=2).table
    assert Combined(random=3).standard_levels() == (1, 2, 3)


def test_an_empty_row_changes_nothing(frame):
    nothing = Combined(rows=[{}])
    assert np.array_equal(nothing.apply(frame, 1, rng()), frame)
    assert nothing.warp((120, 160), 1, rng()) is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"rows": [{"blur_kernel": 4}]}, "Use 3 or 5"),
        ({"rows": [{"red": 2}]}, "less than or equal to 1"),
        ({"rows": [{}], "random": 2}, "not both"),
        ({"seed": 3}, "Say how many"),
    ],
)
def test_bad_rows_are_refused(options, cause):
    with pytest.raises(ValidationError, match=cause):
        Combined(**options)


@pytest.mark.parametrize(
    ("perturbation", "strength"),
    [
        *((PLUGINS["distortion"](), k) for k in (1, 50, 500)),
        (PLUGINS["distortion"](focal=300), 10),
        (Combined(rows=[{"distortion": 68}]), 1),
    ],
)
def test_the_warp_says_where_the_pixels_went(perturbation, strength):
    image = np.zeros((720, 1280, 3), np.uint8)
    image[100:400, 200:900] = 255
    painted = perturbation.apply(image, strength, rng())[..., 0] > 127
    moved = perturbation.warp((720, 1280), strength, rng()).mask(image[..., 0], outside=0) > 0
    assert painted.any()
    assert not cv2.erode((painted ^ moved).astype(np.uint8), np.ones((2, 2))).any()
