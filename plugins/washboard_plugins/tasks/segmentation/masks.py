"""Masks: what their ids and colours mean, and how two of them overlap."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._colours import Colour
from washboard_plugins.tasks.segmentation.mask_sources import MaskSource, PaletteReading

# A mask is HxW int16: class indices, or one of these.
NOTHING = -1
"""In a label, an ignored pixel. In a prediction, one that the model never saw."""
FOREIGN = -2
"""Predicted as a class that the dataset does not score."""
INVALID = -3
"""Predicted from scores that are not finite."""
_UNKNOWN = -4


@dataclass(frozen=True)
class Legend:
    """What each id or colour in a mask file means: a class index, or `NOTHING`."""

    ids: Mapping[int, int]
    colours: Mapping[Colour, int]
    palette: PaletteReading | None = None

    def read(self, source: MaskSource) -> wb.Array:
        stored = source.values(self.ids, self.palette, in_colour=bool(self.colours))
        if stored.dtype.kind not in "biu" or stored.ndim < 2 or stored.shape[2:] not in {(), (3,)}:
            raise wb.InputError(
                f"the mask is {stored.dtype} with shape {stored.shape}. Give HxW integer ids."
            )
        return self._from_colours(stored) if stored.ndim == 3 else self._from_ids(stored)

    def _from_ids(self, ids: wb.Array) -> wb.Array:
        if ids.dtype == np.uint8:
            mask = cv2.LUT(ids, self._meaning_of_each_byte)
        else:
            values, places = np.unique(ids, return_inverse=True)
            meanings = [self.ids.get(int(value), _UNKNOWN) for value in values]
            mask = np.array(meanings, np.int16)[places]
        if mask.min() == _UNKNOWN:
            scored = sorted(value for value, index in self.ids.items() if index >= 0)
            if scored == [0, 1] and np.isin(ids, (0, 255)).all():
                raise wb.InputError(
                    "the mask is black and white. Say which class each is in the dataset's `ids`, "
                    "as in `ids: {0: background, 255: road}`."
                )
            raise wb.InputError(
                f"the mask holds the ids {tools.abridge(np.unique(ids[mask == _UNKNOWN]))}, but the "
                f"dataset's {len(set(self.ids.values()) - {NOTHING})} classes have "
                f"{tools.abridge(scored, 20)}. Add them to its `classes`, `ids` or `ignore`."
            )
        return mask

    def _from_colours(self, rgb: wb.Array) -> wb.Array:
        if not self.colours:
            if _is_grey(rgb):
                return self._from_ids(np.ascontiguousarray(rgb[..., 0]))
            raise wb.InputError(
                "the mask is in colour. Give each class's in the dataset's `colors`."
            )
        packed = cv2.cvtColor(rgb.astype(np.uint8), cv2.COLOR_RGB2RGBA).view(np.uint32).ravel()
        starts, lengths = _runs(packed)
        _, first, places = np.unique(packed[starts], return_index=True, return_inverse=True)
        found = [tuple(colour) for colour in rgb.reshape(-1, 3)[starts[first]].tolist()]
        unknown = [list(colour) for colour in found if colour not in self.colours]
        if unknown:
            raise wb.InputError(
                f"the mask holds the colours {tools.abridge(unknown, 4)}, which no class has. Add "
                "them to the dataset's `colors` or `ignore`. Export masks without smoothing."
            )
        meanings = np.array([self.colours[colour] for colour in found], np.int16)
        return np.repeat(meanings[places], lengths).reshape(rgb.shape[:2])

    @cached_property
    def _meaning_of_each_byte(self) -> wb.Array:
        return np.array([self.ids.get(value, _UNKNOWN) for value in range(256)], np.int16)


def _is_grey(rgb: wb.Array) -> bool:
    return bool((rgb == rgb[..., :1]).all())


def _runs(values: wb.Array) -> tuple[wb.Array, wb.Array]:
    """Where each run of one value starts, and its length. A mask has few."""
    starts = np.concatenate([[0], np.flatnonzero(values[1:] != values[:-1]) + 1])
    return starts, np.diff(starts, append=len(values))


def overlap(prediction: wb.Array, label: wb.Array) -> wb.Record:
    """Counts of labelled pixels, for each class that is labelled or predicted."""
    # Each pixel's two int16 are read as one int32, so that runs of equal pairs are counted once.
    pairs = cv2.merge([label, prediction]).reshape(-1, 2)
    starts, lengths = _runs(pairs.view(np.int32).ravel())
    truth, guess = pairs[starts].T
    size = max(truth.max(), guess.max(), 0) + 1

    def pixels_of(classes: wb.Array, kept: wb.Array) -> wb.Array:
        return np.bincount(classes[kept], lengths[kept], size).astype(np.int32)

    scored = truth >= 0
    labelled = pixels_of(truth, scored)
    predicted = pixels_of(guess, scored & (guess >= 0))
    hits = pixels_of(truth, scored & (guess == truth))
    present = np.flatnonzero(labelled + predicted)
    return {
        "classes": present.astype(np.int16),
        "labelled": labelled[present],
        "predicted": predicted[present],
        "hits": hits[present],
        "unseen": int(lengths[scored & (guess == NOTHING)].sum()),
        "invalid": bool(guess.min() == INVALID),
    }
