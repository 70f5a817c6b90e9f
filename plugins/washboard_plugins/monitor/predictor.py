"""Predictors estimate a frame's score without its label."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import cv2
import numpy as np

import washboard as wb

_LEAST_ERROR = 1e-10


@dataclass(frozen=True, eq=False)
class Review:
    """The critic's opinion of a segmenter's answer, on a grid of cells over the model's input."""

    own: wb.Array
    """The model's CxHxW probabilities."""
    opinion: wb.Array
    """The critic's CxHxW probabilities for each cell's true class."""
    black: wb.Array
    """A 1xHxW mask of the cells that are pure black."""


@dataclass(frozen=True, eq=False)
class Observation:
    """All that a predictor may know: the frame as given, and what the model makes of it."""

    pixels: wb.Array
    """The frame at the model's size: 3xHxW float32 RGB, where 1 is the full range."""
    view: wb.View
    output: Any
    """The model's output, for a batch that begins with this frame."""
    output_for: Callable[[wb.Array], Any]
    """The same for other pixels of that shape. Each call is a whole pass of the model."""
    _rebuild: Callable[[], wb.Array]
    _review: Callable[[], Review]

    @cached_property
    def reconstruction(self) -> wb.Array:
        """The pixels as the decoder rebuilds them from the model's encoder."""
        return self._rebuild()

    @cached_property
    def review(self) -> Review:
        """The critic's `opinion` and the model's `own`. It needs the predictor's `practice()`."""
        return self._review()

    def shown(self, maps: wb.Array) -> wb.Array:
        """Return the part of CxHxW maps, of any size over the model's input, that is not padding."""
        start = np.maximum(self.view.offset, 0)
        stop = np.minimum(np.add(self.view.offset, self.view.resized), self.view.size)
        scale = np.divide(maps.shape[1:], self.view.size)
        (top, left), (bottom, right) = np.floor(start * scale), np.ceil(stop * scale)
        return maps[:, int(top) : int(bottom), int(left) : int(right)]

    @cached_property
    def psnr(self) -> float:
        """The PSNR between the frame and its reconstruction, in decibels."""
        error = self.shown(self.pixels - self.reconstruction).ravel()
        mean_square = cv2.norm(error, cv2.NORM_L2SQR) / error.size
        return float(-10 * np.log10(np.maximum(mean_square, _LEAST_ERROR)))


class Predictor(wb.Plugin):
    """Reads signals off a frame, and learns from labelled frames what score they stand for.

    The monitor adds the intervals, and flags the frames whose signals leave the calibrated range.
    """

    kind = "predictor"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it serves; empty for any."""
    default: ClassVar[bool] = False
    """Whether it leads among a task's predictors."""
    benchmark: ClassVar[tuple[Any, ...]]
    """The conditions of its headline figures, as a suite's scenario would list them."""
    thinned: ClassVar[tuple[str, ...]] = ()
    """The names of conditions, slow or many, that calibration shares out among the frames."""
    widening: ClassVar[float] = 1
    """The factor on its held-out errors that allows for scenes unlike the calibration's."""

    def practice(self) -> tuple[Any, ...]:
        """Return conditions for the critic to learn from, if the signals read `review`."""
        return ()

    def calibration(self) -> tuple[Any, ...]:
        """Return the conditions to learn from, in the form of `benchmark`."""
        return self.benchmark

    def signals(self, seen: Observation) -> Mapping[str, float]:
        """Return one frame's signals, under the same names for every frame."""
        raise NotImplementedError(f"{type(self).__name__} must define signals()")

    def fit(
        self, signals: Mapping[str, wb.Array], scores: wb.Array, weights: wb.Array
    ) -> dict[str, wb.Array]:
        """Learn from (N,) columns the arrays that `predict` needs. The monitor saves them."""
        raise NotImplementedError(f"{type(self).__name__} must define fit()")

    def predict(
        self, parameters: Mapping[str, wb.Array], signals: Mapping[str, wb.Array]
    ) -> wb.Array:
        """Return (N,) scores in percent. The monitor clips them to 0 to 100."""
        raise NotImplementedError(f"{type(self).__name__} must define predict()")
