"""The contract tests that the built-in perturbations pass, for anyone's plugin.

@pytest.mark.parametrize("check", washboard.testing.PERTURBATION_CHECKS)
def test_contract(check):
    check(Banding())
"""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from typing import Any

import cv2
import numpy as np

from washboard.api.camera import Camera
from washboard.api.perturbation import Perturbation
from washboard.api.scene import Scene
from washboard.arrays import Image, Size
from washboard.inference.subject import Subject

__all__ = ["CAMERA", "PERTURBATION_CHECKS", "picture", "scene"]

Check = Callable[[Perturbation, Subject | None], None]
CAMERA = Camera(height=1.4, f_number=2, pixel_pitch=3, full_well=10_000, read_noise=2, fps=30)
"""A camera with the keys that the conditions in real units need."""


def picture(size: Size = (96, 128), seed: int = 0) -> Image:
    """Colourful blobs with fine grain, so that any perturbation has something to change."""
    rng = np.random.default_rng(seed)
    blobs = rng.integers(20, 236, (6, 8, 3), np.uint8)
    smooth = cv2.resize(blobs, size[::-1], interpolation=cv2.INTER_LINEAR)
    return smooth + rng.integers(0, 20, smooth.shape, np.uint8)


def scene(name: str = "a", size: Size = (96, 128)) -> Scene:
    """A `picture` with a camera and distances, and a label that suits a model of one number."""
    metres = np.linspace(80, 4, size[0], dtype=np.float32)[:, None]
    camera = CAMERA.model_copy(update={"focal": max(size), "horizon": size[0] / 2})
    return Scene(
        name, picture(size), label=0.0, camera=camera, depth=lambda: metres.repeat(size[1], axis=1)
    )


def _perturbed(
    plugin: Perturbation, subject: Any, scenes: Sequence[Scene], strengths: Sequence[float]
) -> list[Scene]:
    if not plugin.needs_clip:
        return list(plugin.perturb(scenes, strengths, subject))
    # Each scene becomes the second frame of a clip that pans to it.
    made = []
    for last, strength in product(scenes, strengths):
        first = replace(last, id=f"before {last.id}", image=np.roll(last.image, 3, axis=1))
        clip = [replace(first, clip=last.id), replace(last, clip=last.id, frame=1)]
        frames = list(plugin.perturb_clip(iter(clip), strength))
        assert [frame.id for frame in frames] == [first.id, last.id], "yield each frame, in order"
        made.append(frames[-1])
    return made


def _pixels(
    plugin: Perturbation,
    subject: Subject | None,
    scenes: Sequence[Scene],
    strengths: Sequence[float] | None = None,
) -> list[np.ndarray]:
    strengths = plugin.standard_levels() if strengths is None else strengths
    return [
        made.image if made.delta is None else made.image + 255 * made.delta
        for made in _perturbed(plugin, subject, scenes, strengths)
    ]


def _same(images: Sequence[np.ndarray], others: Sequence[np.ndarray]) -> bool:
    return all(np.allclose(a, b, rtol=0, atol=1e-3) for a, b in zip(images, others, strict=True))


def keeps_shape_and_type(plugin: Perturbation, subject: Subject | None = None) -> None:
    """From 8x8 to 4K, portrait too, on a read-only image."""
    strongest = plugin.standard_levels()[-1:]
    for size in ((8, 8), (9, 31), (131, 77), (2160, 3840)):
        strengths = strongest if size[0] > 1000 else plugin.standard_levels()
        scenes = _perturbed(plugin, subject, [scene(size=size)], strengths)
        assert len(scenes) == len(strengths), "there must be one scene for each strength"
        for made in scenes:
            assert made.image.shape == (*size, 3), f"{size} became {made.image.shape}"
            assert made.image.dtype == np.uint8, f"the type became {made.image.dtype}"
            assert all(warp.size == size for warp in made.warps), "the warp has another size"


def changes_the_image(plugin: Perturbation, subject: Subject | None = None) -> None:
    (strongest,) = _pixels(plugin, subject, [scene()], plugin.standard_levels()[-1:])
    assert not _same([strongest], [scene().image]), "the last level changes nothing"


def takes_any_strength(plugin: Perturbation, subject: Subject | None = None) -> None:
    """Over its whole range; and 0, if that is in the range, changes nothing."""
    if not plugin.levels_only:
        low, high = plugin.limits()
        assert all(low <= level <= high for level in plugin.standard_levels()), "level out of range"
        strengths = [low + share * (high - low) for share in (0, 1e-4, 0.137, 0.71, 1)]
        images = _pixels(plugin, subject, [scene()], strengths)
        assert np.min(images) >= -1e-3 and np.max(images) <= 255 + 1e-3, "not clipped"
        assert low or _same(images[:1], [scene().image]), "strength 0 must change nothing"


def depends_on_sample_and_strength_alone(
    plugin: Perturbation, subject: Subject | None = None
) -> None:
    """Not on the other samples or strengths that it is given with, their order, or the thread."""
    levels = plugin.standard_levels()
    together = _pixels(plugin, subject, [scene("b"), scene()])[len(levels) :]
    with ThreadPoolExecutor(3) as pool:
        alone = pool.map(
            lambda level: _pixels(plugin, subject, [scene()], [level])[0], levels[::-1]
        )
        assert _same(together, list(alone)[::-1]), "draw all random numbers from `rng`"


def leaves_global_randomness_alone(plugin: Perturbation, subject: Subject | None = None) -> None:
    before = random.getstate(), repr(np.random.get_state())
    _pixels(plugin, subject, [scene()])
    assert (random.getstate(), repr(np.random.get_state())) == before, "use `rng` instead"


PERTURBATION_CHECKS: tuple[Check, ...] = (
    keeps_shape_and_type,
    changes_the_image,
    takes_any_strength,
    depends_on_sample_and_strength_alone,
    leaves_global_randomness_alone,
)
"""Each takes a perturbation, and a `Subject` if that needs a model. It fails by an assertion."""
