"""Masks painted over a picture: the model's, the truth, and where the two differ."""

from collections.abc import Callable, Mapping

import cv2
import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._colours import ORANGE, Colour
from washboard_plugins.tasks.segmentation import resizing

_MOST_IN_KEY = 24


def draw(picture: wb.Image, mask: wb.Array, own_colours: Mapping[Colour, int]) -> wb.Image:
    """Tint each pixel that has a class. `own_colours` are the dataset's, each with its class."""
    fitted = _fitted(mask, picture)
    painted = _palette(int(mask.max()), own_colours)[fitted.clip(0)]
    blend = cv2.addWeighted(picture, 0.5, painted, 0.5, 0)
    return np.where(fitted[..., None] >= 0, blend, picture)


def details(
    picture: wb.Image, label: wb.Array, prediction: wb.Array, own_colours: Mapping[Colour, int]
) -> dict[str, wb.Image]:
    wrong = (label >= 0) & (prediction != label)
    share = wrong.sum() / max((label >= 0).sum(), 1)
    grey = cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    errors = np.where(_fitted(wrong.astype(np.uint8), picture)[..., None], ORANGE, grey)
    return {
        "the truth": draw(picture, label, own_colours),
        f"errors, in orange: {share:.1%} of the labelled pixels": errors.astype(np.uint8),
    }


def key(
    masks: list[wb.Array], title: Callable[[int], str], own_colours: Mapping[Colour, int]
) -> dict[str, Colour]:
    """The classes that cover most of these masks."""
    pixels = [mask[mask >= 0] for mask in masks]
    areas = np.bincount(np.concatenate([np.zeros(0, int), *pixels]))
    largest = np.argsort(-areas, kind="stable")[: min(np.count_nonzero(areas), _MOST_IN_KEY)]
    colours = _palette(len(areas), own_colours).tolist()
    return {title(index): tuple(colours[index]) for index in sorted(largest.tolist())}


def _palette(highest: int, own_colours: Mapping[Colour, int]) -> wb.Array:
    """A colour for each class up to `highest`. Neighbouring classes differ most."""
    index = np.arange(max(highest, *own_colours.values(), 0) + 1)
    hsv = np.stack([index * 68.75 % 180, 255 - index % 2 * 70, 255 - index % 3 * 50], -1)
    colours = cv2.cvtColor(hsv[None].astype(np.uint8), cv2.COLOR_HSV2RGB)[0]
    for colour, position in own_colours.items():
        if position >= 0:
            colours[position] = colour
    return colours


def _fitted(mask: wb.Array, picture: wb.Image) -> wb.Array:
    return resizing.nearest(mask, tools.size_of(picture))
