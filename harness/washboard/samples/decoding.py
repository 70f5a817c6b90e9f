"""Turns a sample into a frame and its label."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

from washboard.api.dataset import Dataset, Sample
from washboard.api.scene import Scene
from washboard.api.task import Task, holds_a_map
from washboard.api.view import View, centred, shorter_side_to
from washboard.arrays import Image, Size
from washboard.errors import InputError
from washboard.tools.images import read_image, size_of
from washboard.tools.messages import blame, located


def place_of(sample: Sample) -> str:
    return sample.place or f"sample {sample.id}"


@contextmanager
def loading(sample: Sample) -> Iterator[None]:
    """Name the sample in any error."""
    with blame(f"Loading sample {sample.id} failed"), located(place_of(sample)):
        yield


def stored_image(sample: Sample) -> Any:
    """Return a sample's image as its dataset holds it: a path, bytes, or pixels of any kind."""
    return sample.image() if callable(sample.image) else sample.image


def decode(sample: Sample, bit_depth: int | None = None) -> Image:
    """Return a sample's picture, before the dataset's own resize and crop."""
    return read_image(stored_image(sample), bit_depth)


def to_scene(sample: Sample, image: Image, task: Task, dataset: Dataset) -> Scene:
    """A decoded sample with its label, after the dataset's own resize and crop."""
    size, view = size_of(image), None
    label = None if sample.label is None else task.label(sample.label, size)
    if dataset.resize or dataset.crop:
        view = _framing(size, dataset.resize, dataset.crop)
        image = view.image(image)
        if label is not None and (task.labels_move or holds_a_map(label, size)):
            label = task.move(label, view.warp)
    camera = dataset.camera.seen_in(view, dataset.every)
    scene = Scene(sample.id, image, label=label, metadata=sample.metadata, camera=camera)
    if sample.depth:
        return replace(scene, depth=partial(sample.depth.metres, size, view))
    return replace(scene, depth="road") if dataset.depth == "road" else scene


@lru_cache(maxsize=8)
def _framing(size: Size, resize: int | None, crop: int | None) -> View:
    resized = shorter_side_to(size, resize) if resize else size
    if crop and crop > min(resized):
        raise InputError(
            f"the image is {resized[1]}x{resized[0]}, less than the dataset's crop of {crop}. "
            "Add a `resize` at least that large."
        )
    final = (crop, crop) if crop else resized
    return View(size, (0, 0), size, resized, centred(resized, final), final, "pillow_linear")
