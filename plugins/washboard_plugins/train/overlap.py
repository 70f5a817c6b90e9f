"""Finds the images that a model would be scored on although it has learnt them, or their like."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.spatial.distance import cdist

import washboard as wb
from washboard import tools

_THUMBNAIL, _CELLS = (32, 24), (4, 3)
_LAYOUT_SIGMA = 2  # pixels of the thumbnail
# A street's next frame usually passes both bounds, and a frame of another street passes neither.
_LEAST_CORRELATION, _MOST_GREY_LEVELS = 0.7, 7
_CHUNK = 64


@dataclass(frozen=True)
class Picture:
    id: str
    digest: str
    """Of the pixels, so that a renamed or converted copy is found too."""
    detail: wb.Array
    """A grey thumbnail as a unit vector, without the layout that all road scenes share."""
    colours: wb.Array
    """The mean colours of a few cells."""

    @classmethod
    def of(cls, name: str, digest: str, image: wb.Image) -> Self:
        thumbnail = cv2.resize(image, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        colours = cv2.resize(thumbnail, _CELLS, interpolation=cv2.INTER_AREA)
        grey = thumbnail.mean(axis=2)
        detail = (grey - cv2.GaussianBlur(grey, (0, 0), _LAYOUT_SIGMA)).ravel()
        return cls(name, digest, detail / max(float(np.linalg.norm(detail)), 1), colours.ravel())


class Lookout:
    """Holds the pictures of one set, and notes which of them turn up in other sets."""

    def __init__(self, pictures: Sequence[Picture]) -> None:
        self.pictures = pictures
        self._details = np.stack([picture.detail for picture in pictures])
        self._colours = np.stack([picture.colours for picture in pictures])
        self._likeness = np.zeros(len(pictures))
        self._likest = np.zeros(len(pictures), object)

    def compare(self, others: Sequence[Picture]) -> None:
        likeness = self._details @ np.stack([other.detail for other in others]).T
        distances = cdist(self._colours, [other.colours for other in others])
        likeness[distances > _MOST_GREY_LEVELS * np.sqrt(self._colours.shape[1])] = 0
        closer = likeness.max(axis=1) > self._likeness
        self._likeness[closer] = likeness.max(axis=1)[closer]
        self._likest[closer] = [others[index].id for index in likeness.argmax(axis=1)[closer]]

    def near_duplicates(self, name: str, flattered: str) -> list[str]:
        """A note on the pictures that have one, if any do."""
        count, clearest = (self._likeness >= _LEAST_CORRELATION).sum(), int(self._likeness.argmax())
        note = (
            f"{count:,} of the {len(self.pictures):,} {name} images have a near-duplicate in the "
            f"training set: {self.pictures[clearest].id} looks like {self._likest[clearest]} "
            f"there. That flatters {flattered} Split the data by drive or by stretch of time."
        )
        return [note] if count else []


def check_overlap(
    test: wb.Plan, validation: wb.Plan, training: Sequence[wb.Plan], threads: int
) -> list[str]:
    """Refuse a test image that is in another set, and return notes on any lesser overlap."""
    whole_test = [picture for chunk in _pictures(test.whole(), threads) for picture in chunk]
    test_ids = {picture.digest: picture.id for picture in whole_test}
    tested = Lookout([picture for picture in whole_test if picture.id in test.positions])
    validated = Lookout([picture for chunk in _pictures(validation, threads) for picture in chunk])
    validation_ids = {picture.digest: picture.id for picture in validated.pictures}
    _refuse_copies(test_ids, validation_ids, validation, "validation")
    for plan in training:
        training_ids: dict[str, str] = {}
        for chunk in _pictures(plan, threads):
            training_ids |= {picture.digest: picture.id for picture in chunk}
            tested.compare(chunk)
            validated.compare(chunk)
        _refuse_copies(test_ids, training_ids, plan, "training")
    return [
        *tested.near_duplicates(
            "test",
            "every score after the training, and so the gain and the recovered share: they hold "
            "for scenes that the model has learnt, and will be lower on new ones.",
        ),
        *validated.near_duplicates("validation", "the curves, and any choice made by them."),
    ]


def _pictures(plan: wb.Plan, threads: int) -> Iterator[list[Picture]]:
    """The plan's pictures in order, a few at a time, since a training set may not fit in memory."""
    dataset = plan.suite.dataset.dataset

    def read(position: int) -> Iterator[tuple[int, Picture]]:
        image = plan.scene(position).image
        reframed = dataset.resize or dataset.crop
        digest = plan.picture_digest(position) if reframed else tools.digest(image)
        yield position, Picture.of(plan.ids[position], digest, image)

    positions = range(len(plan.samples))
    for start in positions[::_CHUNK]:
        found = dict(tools.in_parallel(read, positions[start : start + _CHUNK], threads))
        yield [found[position] for position in sorted(found)]


def _refuse_copies(test: dict[str, str], other: dict[str, str], plan: wb.Plan, name: str) -> None:
    """`test` and `other` hold the ids of two sets, by the digests of their pictures."""
    shared = sorted(test.keys() & other.keys(), key=test.__getitem__)
    if shared:
        raise wb.InputError(
            f"{plan.suite.dataset.place}: {len(shared):,} of the test images are also in the "
            f"{name} set, so the test would flatter the model. For one, the test's "
            f"{test[shared[0]]} is {other[shared[0]]} there. Keep each in one set."
        )
