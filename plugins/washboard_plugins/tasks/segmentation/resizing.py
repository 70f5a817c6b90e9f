"""Bringing a model's maps of scores or ids back to the camera's frame."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import cv2
import numpy as np

import washboard as wb

Region = tuple[slice, slice]


@lru_cache(maxsize=64)
def seen(view: wb.View) -> tuple[Region, Region]:
    """Where the view shows the frame rather than padding, and which part of the frame that is."""
    start = np.maximum(view.offset, 0)
    stop = np.minimum(np.add(view.offset, view.resized), view.size)
    (left, top), (right, bottom) = view.to_frame(np.array([start[::-1], stop[::-1]]))
    top, left = round(top), round(left)
    bottom, right = max(round(bottom), top + 1), max(round(right), left + 1)
    return np.s_[start[0] : stop[0], start[1] : stop[1]], np.s_[top:bottom, left:right]


def to_frame(maps: Any, view: wb.View, resize: Callable[[Any, wb.Size], Any]) -> Any:
    """Maps of any size over the model's input, as maps over the seen part of the frame."""
    shown, (rows, columns) = seen(view)
    if shown != np.s_[0 : view.size[0], 0 : view.size[1]]:
        maps = resize(maps, view.size)[(..., *shown)]
    return resize(maps, (rows.stop - rows.start, columns.stop - columns.start))


def nearest(ids: wb.Array, size: wb.Size) -> wb.Array:
    return cv2.resize(ids, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def _bilinear(plane: wb.Array, size: wb.Size) -> wb.Array:
    return cv2.resize(plane, size[::-1])


def best_class(scores: wb.Array, view: wb.View) -> wb.Array:
    """The argmax of enlarged CxHxW scores. One plane at a time stays in the processor's cache."""
    first, *others = _contenders(scores).tolist()
    best = to_frame(scores[first], view, _bilinear)
    ids = np.full(best.shape, first, np.min_scalar_type(len(scores)))
    wins = np.empty_like(ids)
    for index in others:
        plane = to_frame(scores[index], view, _bilinear)
        np.multiply(plane > best, ids.dtype.type(index), out=wins)
        np.maximum(ids, wins, out=ids)
        np.maximum(best, plane, out=best)
    return ids


def _contenders(scores: wb.Array) -> wb.Array:
    """The classes that could win somewhere: of a model's 150, an image shows a few."""
    if len(scores) < 16:
        return np.arange(len(scores))
    # An enlarged score lies between the least and the greatest of those around it.
    around = np.ones((3, 3), np.uint8)
    assured = cv2.erode(scores[0], around)
    for plane in scores[1:]:
        np.maximum(assured, cv2.erode(plane, around), out=assured)
    return np.flatnonzero([(cv2.dilate(plane, around) >= assured).any() for plane in scores])
