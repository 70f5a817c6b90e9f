"""Reads a dataset's samples, and turns one of them into a frame and its label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from washboard.api.camera import DepthMaps
from washboard.api.dataset import Data, Dataset, Sample
from washboard.api.options import completed, replaced
from washboard.api.scene import Scene
from washboard.api.task import Task
from washboard.api.view import View, centred, shorter_side_to
from washboard.arrays import Image, Size
from washboard.errors import InputError
from washboard.suite.suite import Suite
from washboard.tools.images import check_image, read_image, size_of, to_image
from washboard.tools.messages import blame, located
from washboard.tools.metadata import read_metadata


def read_samples(suite: Suite) -> tuple[Task, Data]:
    """The task with the dataset's facts, and the samples with their labels parsed."""
    dataset, keys, place = suite.dataset.dataset, suite.dataset.keys, suite.dataset.place
    with blame(f"The {dataset.name} dataset failed"):
        data = dataset.read()
    samples = list(data.samples)[:: dataset.every]
    _check_samples(samples, place)
    if dataset.metadata:
        rows = read_metadata(
            dataset.metadata, [str(s.id) for s in samples], dataset.metadata_column
        )
        samples = [
            replace(sample, metadata={**sample.metadata, **row})
            for sample, row in zip(samples, rows, strict=True)
        ]
    if isinstance(dataset.depth, DepthMaps):
        with located(place):
            samples = [
                replace(sample, depth=dataset.depth.of(str(sample.id))) for sample in samples
            ]
    task = replaced(suite.task, dataset=completed(keys, data.facts))
    task = replaced(task, model=suite.model.keys) if suite.model else task
    with located(suite.file or "suite"):
        task.check(labelled=samples[0].label is not None)
    sequence = data.sequence if dataset.sequence is None else dataset.sequence
    return task, Data([_parsed(task, sample) for sample in samples], data.facts, sequence)


def decode(sample: Sample, dataset: Dataset) -> Image:
    """A sample's picture, before the dataset's own resize and crop."""
    if isinstance(sample.image, Path):
        return read_image(sample.image)
    return to_image(sample.image() if callable(sample.image) else sample.image)


def check_file(sample: Sample, dataset: Dataset) -> None:
    """Refuse a picture that `decode` would, at a fraction of the cost."""
    if isinstance(sample.image, Path):
        check_image(sample.image)


def to_scene(sample: Sample, image: Image, task: Task, dataset: Dataset) -> Scene:
    """A decoded sample with its label, after the dataset's own resize and crop."""
    size, view = size_of(image), None
    label = None if sample.label is None else task.label(sample.label, size)
    if dataset.resize or dataset.crop:
        view = _framing(size, dataset.resize, dataset.crop)
        image = view.image(image)
        if sample.label is not None and task.labels_move:
            label = task.move(label, view.warp)
    camera = dataset.camera.seen_in(view, dataset.every)
    scene = Scene(sample.id, image, label=label, metadata=sample.metadata, camera=camera)
    if sample.depth:
        return replace(scene, depth=partial(sample.depth.metres, size, view))
    return replace(scene, depth="road") if dataset.depth == "road" else scene


def place_of(sample: Sample) -> str:
    return sample.place or f"sample {sample.id}"


def _check_samples(samples: Sequence[Sample], place: str) -> None:
    if not samples:
        raise InputError(f"{place}: the dataset has no samples. Check its path.")
    repeated, count = Counter(sample.id for sample in samples).most_common(1)[0]
    if count > 1:
        first, second, *_ = (place_of(sample) for sample in samples if sample.id == repeated)
        raise InputError(f"{second}: the id {repeated} is repeated from {first}. Keep one.")
    unlabelled = [sample for sample in samples if sample.label is None]
    if 0 < len(unlabelled) < len(samples):
        raise InputError(
            f"{place_of(unlabelled[0])}: the label is missing. Add it, or remove this."
        )


def _parsed(task: Task, sample: Sample) -> Sample:
    with blame(f"Parsing the label of {sample.id} failed"), located(place_of(sample)):
        label = None if sample.label is None else task.parse(sample.label)
    image = Path(sample.image) if isinstance(sample.image, str) else sample.image
    return replace(sample, id=str(sample.id), image=image, label=label)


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
