import cv2
import numpy as np
import pytest

from washboard_plugins.perturbations.driving import LensDirt, LowLight, Rain, Shadow, SunFlare

KINDS = [Rain, SunFlare, Shadow, LensDirt, LowLight]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_each_level_is_more_severe(kind, seed, photo):
    images = kind().apply_many(photo, (0, 0.5, *kind.levels), lambda: np.random.default_rng(seed))
    assert (np.diff([cv2.norm(image, photo) for image in images]) > 0).all()


@pytest.mark.parametrize("kind", KINDS)
def test_the_scene_looks_alike_at_any_resolution(kind, frame):
    def change(size):
        image = cv2.resize(cv2.blur(frame, (9, 9)), size)
        return kind().apply(image, 3, np.random.default_rng(0)).astype(np.float32) - image

    small, large = (
        cv2.resize(change(size), (40, 30), interpolation=cv2.INTER_AREA)
        for size in ((320, 240), (1600, 1200))
    )
    assert cv2.norm(small, large) < 0.05 * cv2.norm(large)
