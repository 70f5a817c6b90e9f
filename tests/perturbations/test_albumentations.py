from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

import washboard as wb
from washboard_plugins.perturbations._transforms import USABLE
from washboard_plugins.perturbations.albumentations import Albumentations

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:albumentations")

ARGUMENTS = {
    "Affine": {"rotate": [10, 30], "scale": [1.2, 1.6], "shear": [5, 10], "fill": 60},
    "CenterCrop": {"height": 90, "width": 100},
    "Crop": {"x_min": 10, "y_min": 20, "x_max": 150, "y_max": 100},
    "CropAndPad": {"px": [-10, 20, 15, -5]},
    "ElasticTransform": {"alpha": 150, "sigma": 15},
    "LongestMaxSize": {"max_size": 100},
    "OpticalDistortion": {"distort_limit": [0.3, 0.5]},
    "Pad": {"padding": [5, 10, 20, 30]},
    "PadIfNeeded": {"min_height": 150, "min_width": 200},
    "RandomCrop": {"height": 100, "width": 130},
    "RandomResizedCrop": {"size": [120, 160], "scale": [0.5, 0.8]},
    "RandomSizedCrop": {"min_max_height": [90, 110], "size": [120, 160]},
    "Resize": {"height": 80, "width": 200},
    "ShiftScaleRotate": {"interpolation": cv2.INTER_NEAREST},
    "SmallestMaxSize": {"max_size": 100},
}
# Their pixels are hidden or recoloured, so a bright patch cannot be traced, but none moves.
IN_PLACE = ("CoarseDropout", "PixelDropout", "Morphological", "RandomRain")


def perturbed(perturbation, image, sample="a"):
    (scene,) = perturbation.perturb([wb.Scene(sample, image)], [1], None)
    return scene


def usable(name):
    return Albumentations(transform=name, args=ARGUMENTS.get(name, {}), restore_size=True)


@pytest.mark.parametrize("name", USABLE)
def test_every_transform_repeats_itself_on_any_thread(name, frame):
    perturbation, samples = usable(name), ["a", "b", "a", "b"]
    alone = [perturbed(perturbation, frame, sample).image for sample in samples[:2]]
    with ThreadPoolExecutor(2) as pool:
        together = list(pool.map(lambda s: perturbed(perturbation, frame, s).image, samples))
    assert np.array_equal(together, alone * 2)
    assert (alone[0].shape, alone[0].dtype) == (frame.shape, np.uint8)


def moves(name):
    return usable(name).warp((120, 160), 1, np.random.default_rng(0)) is not None


@pytest.mark.parametrize("name", [name for name in USABLE if moves(name)])
@pytest.mark.parametrize("sample", "abc")
def test_boxes_and_masks_follow_the_pixels(name, sample):
    image = np.zeros((120, 160, 3), np.uint8)
    image[30:70, 45:105] = 255
    scene = perturbed(usable(name), image, sample)
    (warp,) = scene.warps
    painted = (scene.image[..., 0] > 127).astype(np.uint8)
    assert not cv2.erode(painted ^ warp.mask(image[..., 0] // 255, 0), np.ones((3, 3))).any()

    corners = np.array([[45, 30], [105, 30], [105, 70], [45, 70]])
    outline = np.linspace(corners, np.roll(corners, 1, 0), 60).reshape(-1, 2)
    landed = warp.points(outline).clip(0, (160, 120))
    left, top, width, height = cv2.boundingRect(painted)
    bounds = [left, top, left + width, top + height]
    assert [*landed.min(0), *landed.max(0)] == pytest.approx(bounds, abs=2)


def test_what_only_hides_or_recolours_pixels_leaves_labels_alone():
    assert not any(map(moves, IN_PLACE))
    assert all(map(moves, [*ARGUMENTS, "HorizontalFlip", "Perspective", "GridDistortion"]))


def test_filled_borders_are_outside_the_frame(frame):
    shift = Albumentations(transform="Affine", args={"translate_px": {"x": 30, "y": 0}, "fill": 9})
    mask = perturbed(shift, frame).warps[0].mask(np.ones((120, 160), np.uint8), outside=7)
    assert (mask == np.where(np.arange(160) < 30, 7, 1)).all()


def test_levels_add_their_arguments(frame):
    levels = [{"brightness_limit": [step, step]} for step in (0.2, 0.4)]
    brighter = Albumentations(
        transform="RandomBrightnessContrast", args={"contrast_limit": 0}, level_args=levels
    )
    images = brighter.apply_many(frame // 2, brighter.standard_levels(), np.random.default_rng)
    assert [np.mean(image - frame // 2) for image in images] == pytest.approx([51, 102], abs=1)
    assert brighter.default_name() == "RandomBrightnessContrast"


def test_samples_get_their_own_draws_and_p_is_honoured(frame):
    flip = Albumentations(transform="HorizontalFlip", args={"p": 0.5})
    scenes = [perturbed(flip, frame, str(sample)) for sample in range(20)]
    assert {len(scene.warps) for scene in scenes} == {0, 1}
    assert all(np.array_equal(scene.image, frame) != bool(scene.warps) for scene in scenes)


@pytest.mark.parametrize(
    ("name", "args", "cause"),
    [
        ("RandomRian", {}, "Did you mean 'RandomRain'"),
        ("Rotate", {"limits": 3}, "Did you mean 'limit'"),
        ("RandomRain", {"rain_type": "light"}, "rain_type: Input should be"),
        ("CenterCrop", {}, "height: Field required"),
        ("HorizontalFlip", {"p": 50}, "p"),
        ("Rotate", {"border_mode": cv2.BORDER_REFLECT_101}, "have no labels"),
        ("RandomGridShuffle", {}, "labels cannot follow"),
        ("Normalize", {}, "preprocessing"),
    ],
)
def test_what_cannot_work_is_refused_before_the_run(name, args, cause):
    with pytest.raises(ValidationError, match=f"Value error, .*{cause}"):
        Albumentations(transform=name, args=args)


def test_a_change_of_size_must_be_asked_for(frame):
    with pytest.raises(wb.InputError, match=r"160x120 frame into 120x160.*restore_size"):
        perturbed(Albumentations(transform="Transpose"), frame)


def test_mirroring_is_refused_for_steering():
    flip = Albumentations(transform="HorizontalFlip")
    flip.check(SimpleNamespace(task=SimpleNamespace(frame_task="detection")), [])
    with pytest.raises(wb.InputError, match="left and right"):
        flip.check(SimpleNamespace(task=SimpleNamespace(frame_task="steering")), [])
