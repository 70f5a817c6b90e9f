"""The conditions that act on clips, and those that hold still on them."""

import io
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest

import washboard as wb
from washboard import testing, tools
from washboard_plugins.perturbations.camera._codec import encode_to_size
from washboard_plugins.perturbations.camera.frozen_frames import FrozenFrames
from washboard_plugins.perturbations.camera.haze import Haze
from washboard_plugins.perturbations.camera.shake import Shake
from washboard_plugins.perturbations.camera.video_compression import VideoCompression
from washboard_plugins.perturbations.chain import Chain
from washboard_plugins.perturbations.driving import LensDirt, LowLight, Rain, Shadow, SunFlare
from washboard_plugins.perturbations.noise import Noise


def clip_of(images, name="drive"):
    card = testing.scene()
    return [
        replace(card, id=f"{name}/{frame}", image=image, label=frame, clip=name, frame=frame)
        for frame, image in enumerate(images)
    ]


@pytest.fixture(scope="module")
def drive(shared):
    files = tools.list_images(shared / "data/steering/donkeycar/tub/images")
    return [tools.read_image(file) for file in sorted(files, key=lambda f: (len(f.name), f))[:23]]


@pytest.mark.parametrize(("codec", "rate"), [("h264", 0.5), ("h264", 0.05), ("h265", 0.2)])
def test_the_frames_are_those_of_a_real_stream_at_that_rate(codec, rate, drive):
    made = list(VideoCompression(codec=codec).perturb_clip(iter(clip_of(drive)), rate))
    pixels = len(drive) * 120 * 160
    stream = b"".join(encode_to_size(drive, codec, rate * pixels / 8))
    assert 8 * len(stream) / pixels == made[0].measures["bits_per_pixel"]
    assert 8 * len(stream) / pixels == pytest.approx(rate, rel=0.03)
    with av.open(io.BytesIO(stream), format=codec.replace("h265", "hevc")) as video:
        played = [frame.to_ndarray(format="rgb24") for frame in video.decode()]
    assert abs(np.array(played, int) - [scene.image for scene in made]).mean() < 1.5


def test_plenty_of_bits_keep_the_picture_and_few_do_not(drive):
    fine, coarse = (
        np.array([s.image for s in VideoCompression().perturb_clip(iter(clip_of(drive)), rate)])
        for rate in (1, 0.02)
    )
    assert abs(fine.mean((0, 1, 2)) - np.mean(drive, (0, 1, 2))).max() < 0.6
    assert cv2.PSNR(fine, np.array(drive)) > 35 > 30 > cv2.PSNR(coarse, np.array(drive))


def test_a_rate_below_the_coarsest_quality_is_met_at_a_lower_resolution(drive):
    large = [cv2.resize(image, (320, 240)) for image in drive]
    pixels = len(large) * 320 * 240
    coarsest = 8 * len(b"".join(encode_to_size(large, "h264", 1))) / pixels
    made = list(VideoCompression().perturb_clip(iter(clip_of(large)), 0.7 * coarsest))
    assert made[0].measures["bits_per_pixel"] == pytest.approx(0.7 * coarsest, rel=0.1)
    assert cv2.PSNR(made[-1].image, large[-1]) > 18


def test_a_long_clip_is_not_held_in_memory(drive):
    frames = iter(clip_of(drive))
    made = VideoCompression(keyframes=5).perturb_clip(frames, 0.5)
    next(made)
    assert next(frames).frame == 10


@pytest.mark.parametrize(("seconds", "period"), [(0, 1), (0.03, 1), (0.1, 4), (0.25, 8), (9, 20)])
def test_a_frame_is_repeated_for_that_long_while_labels_move_on(seconds, period):
    clip = clip_of(np.full((2, 2, 3), frame, np.uint8) for frame in range(20))
    made = list(FrozenFrames().perturb_clip(iter(clip), seconds))
    assert [scene.image[0, 0, 0] for scene in made] == [n - n % period for n in range(20)]
    assert [scene.label for scene in made] == list(range(20))


def test_a_chain_passes_the_clip_from_step_to_step():
    noise, freeze = wb.PerturbationAt(Noise(), 20), wb.PerturbationAt(FrozenFrames(), 1)
    clip = clip_of([testing.picture()] * 2)
    first, second = Chain(steps=(noise, freeze)).perturb_clip(iter(clip), 1)
    assert np.array_equal(first.image, second.image)
    assert np.array_equal(first.image, next(Noise().perturb(clip, [20], None)).image)
    first, second = Chain(steps=(freeze, noise)).perturb_clip(iter(clip), 1)
    assert not np.array_equal(first.image, second.image)
    assert Chain(steps=(noise, freeze)).needs_clip and not Chain(steps=(noise,)).needs_clip


def alike(plugin, scenes):
    first, second = plugin.perturb(scenes, plugin.standard_levels()[2:3], None)
    return np.array_equal(first.image, second.image)


@pytest.mark.parametrize("kind", [SunFlare, Shadow, LensDirt])
def test_dirt_and_light_stay_in_place_through_a_clip_and_only_there(kind):
    clip, other = (clip_of([testing.picture()] * 2, name) for name in ("one", "two"))
    assert alike(kind(), clip)
    assert not alike(kind(), [clip[0], other[0]])
    assert not alike(kind(), [replace(scene, clip=None) for scene in clip])
    assert not alike(kind(hold_still=False), clip)


def test_haze_and_shake_hold_still_and_noise_does_not():
    clip = clip_of([testing.picture()] * 2)
    assert alike(Haze(), clip) and alike(Shake(rolling_shutter=3), clip)
    assert not any(alike(plugin, clip) for plugin in (LowLight(), Noise(), Rain()))


def test_rain_keeps_its_slant_through_a_clip():
    def slants(plugin):
        for scene in plugin.perturb(clip_of([np.zeros((240, 320, 3), np.uint8)] * 6), [3], None):
            down, across = np.gradient(cv2.GaussianBlur(scene.image[..., 0] * 1.0, (0, 0), 1))
            yield -(down * across).sum() / (across**2).sum()

    assert np.ptp(list(slants(Rain()))) < 0.05 < 0.2 < np.ptp(list(slants(Rain(hold_still=False))))
