"""The conditions in real units, each against the quantity that it claims."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import washboard as wb
from perturbations import optics
from perturbations.optics import grey_image, light
from washboard import testing
from washboard_plugins.perturbations.camera.aberration import Aberration
from washboard_plugins.perturbations.camera.haze import Haze
from washboard_plugins.perturbations.camera.shake import Shake
from washboard_plugins.perturbations.camera.underexposure import Underexposure
from washboard_plugins.perturbations.chain import Chain
from washboard_plugins.perturbations.distortion import Distortion


def card(luminance, depth=None, **camera):
    image = grey_image(np.asarray(luminance, float))
    return wb.Scene("a", image, camera=testing.CAMERA.model_copy(update=camera), depth=depth)


def under(plugin, strength, scene):
    (made,) = plugin.perturb([scene], [strength], None)
    return made


def contrast_of_black(image, airlight=200):
    return 1 - light(image) / light(np.full((1, 1, 3), airlight, np.uint8))


@pytest.mark.parametrize("visibility", [20, 80, 1500])
@pytest.mark.parametrize("share", [0.25, 1])
def test_haze_leaves_five_percent_of_the_contrast_at_the_visibility(visibility, share):
    hazy = under(Haze(distance=share * visibility), visibility, card(np.zeros((4, 4))))
    assert contrast_of_black(hazy.image) == pytest.approx(0.05**share, abs=0.006)


def test_a_flat_road_reaches_the_visibility_at_the_row_that_geometry_gives():
    road = card(np.zeros((480, 8)), "road", focal=750, height=1.4, horizon=240)
    contrast = contrast_of_black(under(Haze(), 50, road).image)[:, 0]
    assert contrast[240 + 21] == pytest.approx(0.05, abs=0.006)  # 750 * 1.4 / 21 = 50 m
    assert contrast[240 + 210] == pytest.approx(0.05**0.1, abs=0.006)
    assert not contrast[:241].any()
    capped = contrast_of_black(under(Haze(farthest=25), 50, road).image)
    assert capped[:241] == pytest.approx(0.05**0.5, abs=0.006)


def test_distances_follow_the_pixels_through_a_chain():
    near = np.zeros((96, 128), bool)
    near[10:40, 10:50] = True
    scene = card(near * 1.0, lambda: np.where(near, 0.01, 5000).astype(np.float32))
    lens = wb.PerturbationAt(Distortion(focal=100), 1)
    moved = under(lens.perturbation, 1, scene).image
    hazy = under(Chain(steps=(lens, wb.PerturbationAt(Haze(), 50))), 1, scene).image
    assert (moved != scene.image).mean() > 0.02
    assert (hazy[moved == 255] == 255).all()


@pytest.mark.parametrize(("full_well", "read_noise", "stops"), [(10_000, 3, 4), (60_000, 12, 5)])
def test_the_photon_transfer_curve_gives_back_the_sensor(full_well, read_noise, stops):
    steps = np.geomspace(0.03, 0.6, 10)
    scene = card(steps[:, None].repeat(30_000, 1), full_well=full_well, read_noise=read_noise)
    noisy = light(under(Underexposure(), stops, scene).image[..., :1].repeat(3, 2))
    assert noisy.mean(1) == pytest.approx(light(scene.image)[:, 0], rel=0.01)
    # EMVA 1288: the variance is the gain times the mean, plus the square of the dark noise.
    gain, dark = np.polyfit(noisy.mean(1), noisy.var(1), 1, w=1 / noisy.var(1))
    assert 1 / gain == pytest.approx(full_well / 2**stops, rel=0.02)
    assert math.sqrt(dark) / gain == pytest.approx(read_noise, rel=0.05)


def test_a_few_electrons_are_counted_one_by_one():
    scene = card(np.full((200, 200), 0.2), full_well=10_240, read_noise=0)
    electrons = 10 * light(under(Underexposure(), 10, scene).image[..., :1].repeat(3, 2))
    assert abs(electrons - electrons.round()).max() < 0.05
    shares = np.bincount(electrons.round().astype(int).ravel())[:6] / electrons.size
    wanted = stats.poisson.pmf(range(6), 10 * light(scene.image).mean())
    assert shares == pytest.approx(wanted, abs=0.007)


@pytest.mark.parametrize("axis", ["pitch", "yaw"])
@pytest.mark.parametrize(("focal", "degrees"), [(750, 0.05), (750, 0.5), (750, 4), (300, 10)])
def test_a_point_smears_over_the_focal_length_times_the_tangent(axis, focal, degrees):
    point = np.zeros((129, 129))
    point[64, 64] = 1
    smear = light(under(Shake(axis=axis), degrees, card(point, focal=focal)).image)
    line = smear[:, 64] if axis == "pitch" else smear[64]
    assert line.sum() == pytest.approx(smear.sum()) == pytest.approx(1, abs=0.03)
    length = math.sqrt(12 * np.average((np.arange(129) - 64) ** 2, weights=line))
    assert length == pytest.approx(focal * math.tan(math.radians(degrees)), rel=0.02)


def test_a_rolling_shutter_leans_a_pole_and_its_labels_alike():
    pole = np.zeros((100, 120))
    pole[:, 60] = 1
    made = under(
        Shake(axis="yaw", rolling_shutter=5), math.degrees(math.atan(0.01)), card(pole, focal=400)
    )
    seen = light(made.image)[[0, 99]]
    top, bottom = seen @ (np.arange(120) + 0.5) / seen.sum(1)
    assert abs(top - bottom) == pytest.approx(5 * 4, abs=0.5)
    labels = made.warps[0].points(np.array([[60.5, 0.5], [60.5, 99.5]]))
    assert labels[:, 0] == pytest.approx([top, bottom], abs=0.25)


@pytest.mark.parametrize("term", optics.WAVEFRONTS)
@pytest.mark.parametrize(("waves", "f_number", "pitch"), [(0.1, 4, 2), (1.5, 2, 3)])
def test_stripes_keep_the_contrast_that_the_pupil_gives(term, waves, f_number, pitch):
    camera = testing.CAMERA.model_copy(update={"f_number": f_number, "pixel_pitch": pitch})
    wanted = optics.by_integral(term, waves, camera)
    assert abs(wanted).min() < 0.9
    assert optics.measured(term, waves, camera) == pytest.approx(wanted, abs=0.012)


def test_a_blur_does_not_wrap_round_the_frame():
    half = np.zeros((64, 128))
    half[:, 64:] = 1
    blurred = under(Aberration(), 5, card(half)).image
    assert blurred[:, :8].max() <= 2 and blurred[:, -8:].min() >= 254


@pytest.mark.parametrize(
    ("plugin", "camera", "message"),
    [
        (Shake(), {"focal": 8}, "millimetres"),
        (Haze(distance="road"), {"focal": 8, "horizon": 20}, "millimetres"),
        (Haze(distance="road"), {"focal": 100, "horizon": 240}, "no road in view"),
    ],
)
def test_a_camera_in_the_wrong_units_is_refused(plugin, camera, message):
    with pytest.raises(wb.InputError, match=message):
        under(plugin, 5, card(np.zeros((96, 128)), **camera))


def test_sensor_noise_is_fresh_in_each_frame_of_a_clip():
    frames = [replace(testing.scene(name), clip="drive") for name in "ab"]
    first, second = Underexposure().perturb(frames, [6], None)
    assert (first.image != second.image).mean() > 0.8
