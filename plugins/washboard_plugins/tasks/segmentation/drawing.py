"""Masks painted over a picture: the model's, the truth, and where the two differ."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

import washboard as wb
from washboard_plugins.tasks._colours import ORANGE, Colour

_MOST_IN_KEY = 24


def draw(picture: wb.Image, mask: wb.Array, own: Mapping[Colour, int]) -> wb.Image:
    """`own` holds the dataset's colours, each with its class. A pixel of no class stays as it is."""
    fitted = _fitted(mask, picture)
    blend = cv2.addWeighted(picture, 0.5, _palette(int(mask.max()), own)[fitted.clip(0)], 0.5, 0)
    return np.where(fitted[..., None] >= 0, blend, picture)


def details(
    picture: wb.Image, label: wb.Array, prediction: wb.Array, own: Mapping[Colour, int]
) -> dict[str, wb.Image]:
    wrong = (label >= 0) & (prediction != label)
    share = wrong.sum() / max((label >= 0).sum(), 1)
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    errors = np.where(_fitted(wrong.astype(np.uint8), picture)[..., None], ORANGE, grey)
    return {
        "the truth": draw(picture, label, own),
        f"errors, in orange: {share:.1%} of the labelled pixels": errors.astype(np.uint8),
    }


def key(
    masks: list[wb.Array], title: Callable[[int], str], own: Mapping[Colour, int]
) -> dict[str, Colour]:
    """The classes that cover most of these masks."""
    areas = np.bincount(np.concatenate([[0], *(mask[mask >= 0] + 1 for mask in masks)]))[1:]
    largest = np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), _MOST_IN_KEY)]
    colours = _palette(len(areas), own).tolist()
    return {title(index): tuple(colours[index]) for index in sorted(largest.tolist())}


def _palette(highest: int, own: Mapping[Colour, int]) -> wb.Array:
    """A colour for each class up to `highest`. Neighbouring classes differ most."""
    index = np.arange(max(highest, *own.values(), 0) + 1)
    hsv = np.stack([index * 68.75 % 180, 255 - index % 2 * 70, 255 - index % 3 * 50], -1)
    colours = cv2.cvtColor(hsv[None].astype(np.uint8), cv2.COLOR_HSV2RGB)[0]
    for colour, position in own.items():
        if position >= 0:
            colours[position] = colour
    return colours


def _fitted(mask: wb.Array, picture: wb.Image) -> wb.Array:
    return cv2.resize(mask, picture.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
