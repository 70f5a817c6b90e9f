"""Reads a dataset's samples and parses their labels."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from washboard.api.camera import DepthMaps
from washboard.api.dataset import Data, Dataset, Sample
from washboard.api.options import completed, replaced
from washboard.api.task import Task
from washboard.api.turn import Turn
from washboard.errors import InputError
from washboard.samples.decoding import decode, place_of, stored_image
from washboard.suite.suite import Suite
from washboard.tools.images import exif_turn, peak_of_16_bits
from washboard.tools.messages import blame, located
from washboard.tools.metadata import read_metadata

_MOST_BITS_OF_A_SENSOR = 14


def read_samples(suite: Suite) -> tuple[Task, Data]:
    """The task with the dataset's facts, and the samples with their labels parsed."""
    dataset, keys, place = suite.dataset.dataset, suite.dataset.keys, suite.dataset.place
    with blame(f"The {dataset.name} dataset failed"):
        data = dataset.read()
    samples = [_tidied(sample) for sample in list(data.samples)[:: dataset.every]]
    _check_samples(samples, place)
    task = replaced(suite.task, dataset=completed(keys, data.facts))
    task = replaced(task, model=suite.model.keys) if suite.model else task
    with located(suite.place):
        task.check(labelled=samples[0].label is not None)
    samples = [_parsed(sample, task, dataset) for sample in samples]
    with blame(f"The {dataset.name} dataset failed"), located(place):
        samples = _with_bit_depth(_with_attachments(samples, dataset), dataset.bit_depth)
    sequence = data.sequence if dataset.sequence is None else dataset.sequence
    return task, Data(samples, data.facts, sequence)


def _tidied(sample: Sample) -> Sample:
    image = Path(sample.image) if isinstance(sample.image, str) else sample.image
    return replace(sample, id=str(sample.id), image=image)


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


def _parsed(sample: Sample, task: Task, dataset: Dataset) -> Sample:
    if sample.label is None:
        return sample
    with blame(f"Parsing the label of {sample.id} failed"), located(place_of(sample)):
        label = sample.label
        if task.labels_move and dataset.orientation != "upright":
            tag, stored_size = exif_turn(stored_image(sample))
            if tag:
                label = task.upright(label, Turn(tag, stored_size, dataset.orientation == "stored"))
        return replace(sample, label=task.parse(label))


def _with_attachments(samples: list[Sample], dataset: Dataset) -> list[Sample]:
    """Give each sample its row of the dataset's `metadata`, and its map in `depth`."""
    if dataset.metadata:
        ids = [sample.id for sample in samples]
        rows = read_metadata(dataset.metadata, ids, dataset.metadata_column)
        samples = [
            replace(sample, metadata={**sample.metadata, **row})
            for sample, row in zip(samples, rows, strict=True)
        ]
    if isinstance(dataset.depth, DepthMaps):
        samples = [replace(sample, depth=dataset.depth.of(sample.id)) for sample in samples]
    return samples


def _with_bit_depth(samples: list[Sample], bit_depth: int | None) -> list[Sample]:
    if bit_depth is None:
        _refuse_unused_bits(samples)
    if bit_depth in (None, 16):
        return samples
    return [replace(sample, image=partial(decode, sample, bit_depth)) for sample in samples]


def _refuse_unused_bits(samples: Sequence[Sample]) -> None:
    """Sensors store 10 to 14 bits in 16-bit files. Read as 16 bits, their frames are nearly black."""
    highest = 0
    for sample in samples:
        peak = None
        with suppress(InputError):  # a damaged image is reported when the files are checked
            peak = peak_of_16_bits(stored_image(sample))
        if peak is None and not isinstance(sample.image, Path):
            break  # such images are dear to fetch, and are all of one kind
        highest = max(highest, peak or 0)
        if highest.bit_length() > _MOST_BITS_OF_A_SENSOR:
            return
    if highest:
        bits = highest.bit_length()
        likely = max(8, bits + bits % 2)
        raise InputError(
            f"its 16-bit images hold no value above {highest:,}, so they may use fewer bits. Give "
            f"the dataset the camera's, as in `bit_depth: {likely}`, or 16 if they are that dark."
        )
