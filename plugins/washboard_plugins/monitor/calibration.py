"""Fits a predictor to labelled frames, and learns how far to trust it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.predictor import Predictor

COVERAGE = 0.95
_FOLDS = 5
_MOST_BINS = 5
_FEWEST_IN_A_BIN = 100
# Without this share of a signal's range, a few frames like the calibration's would be outside it.
_MARGIN = 0.05


@dataclass(frozen=True)
class Estimates:
    """Predicted scores with their intervals. They are NaN where a signal is not finite."""

    score: wb.Array
    low: wb.Array
    high: wb.Array
    outside: list[tuple[str, ...]]
    """For each frame, the signals that are beyond their calibrated range."""


@dataclass(frozen=True, eq=False)
class FittedPredictor:
    """A predictor with all that calibration has taught it."""

    predictor: Predictor
    parameters: Mapping[str, wb.Array]
    errors: Sequence[tuple[float, float, float]]
    """Each is a predicted score, and how far below and above it the interval reaches there."""
    ranges: Mapping[str, tuple[float, float]]
    """A frame with a signal beyond these is outside the calibration."""

    def estimate(self, signals: Mapping[str, wb.Array]) -> Estimates:
        score = _predict(self.predictor, self.parameters, signals)
        within = {
            name: (low <= signals[name]) & (signals[name] <= high)
            for name, (low, high) in self.ranges.items()
        }
        outside = [
            tuple(name for name in within if not within[name][row]) for row in range(len(score))
        ]
        return Estimates(score, *self.interval(score), outside)

    def interval(self, score: wb.Array) -> tuple[wb.Array, wb.Array]:
        knots, below, above = np.transpose(self.errors)
        low = score - np.interp(score, knots, below)
        high = score + np.interp(score, knots, above)
        return low.clip(0, 100), high.clip(0, 100)


@dataclass(frozen=True, eq=False)
class Examples:
    """What a predictor learns from, as (N,) columns."""

    signals: Mapping[str, wb.Array]
    scores: wb.Array
    weights: wb.Array
    frames: wb.Array
    """Each row's frame, or group of frames, numbered in the order of time."""
    perturbations: wb.Array

    def calibrate(self, predictor: Predictor) -> FittedPredictor:
        parameters = self._fit(predictor, np.ones(len(self.scores), bool))
        ranges = {name: _range(signal) for name, signal in self.signals.items()}
        return FittedPredictor(predictor, parameters, self._errors(predictor), ranges)

    def held_out(self, predictor: Predictor, *, by_perturbation: bool = False) -> wb.Array:
        """Predict each row by a fit that saw neither its frame nor that frame's neighbours.

        With `by_perturbation`, the fit did not see the row's perturbation on any frame either.
        """
        ranks = np.unique(self.frames, return_inverse=True)[1]
        blocks = ranks * _FOLDS // (ranks.max() + 1)
        kinds = np.unique(self.perturbations)
        hidden_kinds = [np.zeros(len(blocks), bool)]
        if by_perturbation and len(kinds) > 1:
            hidden_kinds = [self.perturbations == kind for kind in kinds]
        predicted = np.full(len(blocks), np.nan)
        for block, hidden in product(np.unique(blocks), hidden_kinds):
            asked = (blocks == block) & hidden if hidden.any() else blocks == block
            if asked.any():
                parameters = self._fit(predictor, (blocks != block) & ~hidden)
                predicted[asked] = _predict(predictor, parameters, _rows(self.signals, asked))
        return predicted

    def _errors(self, predictor: Predictor) -> list[tuple[float, float, float]]:
        """Find how far the truth lies from low, middling and high held-out predictions."""
        predicted = self.held_out(predictor, by_perturbation=True)
        errors, tail = self.scores - predicted, (1 - COVERAGE) / 2
        bins = int(np.clip(len(predicted) // _FEWEST_IN_A_BIN, 1, _MOST_BINS))
        table = []
        for rows in np.array_split(np.argsort(predicted), bins):
            low, high = np.quantile(
                errors[rows], [tail, 1 - tail], weights=self.weights[rows], method="inverted_cdf"
            )
            below, above = predictor.widening * np.maximum([-low, high], 0)
            table.append((predicted[rows].mean(), below, above))
        return table

    def _fit(self, predictor: Predictor, rows: wb.Array) -> dict[str, wb.Array]:
        with tools.blame(f"Fitting the {predictor.name} predictor failed"):
            fitted = predictor.fit(_rows(self.signals, rows), self.scores[rows], self.weights[rows])
            return {name: np.array(value, order="C") for name, value in fitted.items()}


def finite(signals: Mapping[str, wb.Array]) -> wb.Array:
    """Return a mask of the rows in which every signal is a number."""
    return np.asarray(np.isfinite(list(signals.values())).all(axis=0))


def _range(signal: wb.Array) -> tuple[float, float]:
    margin = _MARGIN * np.ptp(signal)
    return float(signal.min() - margin), float(signal.max() + margin)


def _rows(signals: Mapping[str, wb.Array], rows: wb.Array) -> dict[str, wb.Array]:
    return {name: column[rows] for name, column in signals.items()}


def _predict(
    predictor: Predictor, parameters: Mapping[str, wb.Array], signals: Mapping[str, wb.Array]
) -> wb.Array:
    known = finite(signals)
    scores = np.full(len(known), np.nan)
    if known.any():
        with tools.blame(f"The {predictor.name} predictor failed"):
            scores[known] = predictor.predict(parameters, _rows(signals, known))
    return scores.clip(0, 100)
