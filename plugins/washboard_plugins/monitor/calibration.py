"""Fits a predictor to trials, and learns how far to trust it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.predictor import Predictor

COVERAGE = 0.95
_FOLDS = 5
_BINS, _FEWEST_IN_A_BIN = 5, 100
# Of a signal's range: without it, a few frames like the calibration's would be outside.
_MARGIN = 0.05


@dataclass(frozen=True)
class Estimates:
    """Predicted scores with their intervals; NaN where a signal is not finite."""

    score: wb.Array
    low: wb.Array
    high: wb.Array
    outside: list[tuple[str, ...]]
    """For each frame, the signals that are beyond their calibrated range."""


@dataclass(frozen=True, eq=False)
class Calibrated:
    predictor: Predictor
    parameters: Mapping[str, wb.Array]
    errors: Sequence[tuple[float, float, float]]
    """Each is a predicted score, and how far below and above it the interval reaches there."""
    ranges: Mapping[str, tuple[float, float]]

    def estimate(self, signals: Mapping[str, wb.Array]) -> Estimates:
        score = _predict(self.predictor, self.parameters, signals)
        beyond = {
            name: ~((low <= signals[name]) & (signals[name] <= high))
            for name, (low, high) in self.ranges.items()
        }
        outside = [tuple(name for name in beyond if beyond[name][row]) for row in range(len(score))]
        return Estimates(score, *self.interval(score), outside)

    def interval(self, score: wb.Array) -> tuple[wb.Array, wb.Array]:
        knots, below, above = np.transpose(self.errors)
        low, high = score - np.interp(score, knots, below), score + np.interp(score, knots, above)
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

    def calibrate(self, predictor: Predictor) -> Calibrated:
        """The intervals come from errors on frames and perturbations that were both held out."""
        guesses = self.held_out(predictor, by_perturbation=True)
        errors, tail = self.scores - guesses, (1 - COVERAGE) / 2
        bins = int(np.clip(len(guesses) // _FEWEST_IN_A_BIN, 1, _BINS))
        table = []
        for rows in np.array_split(np.argsort(guesses), bins):
            low, high = np.quantile(
                errors[rows], [tail, 1 - tail], weights=self.weights[rows], method="inverted_cdf"
            )
            table.append((guesses[rows].mean(), max(-low, 0), max(high, 0)))
        ranges = {
            name: (
                float(signal.min() - _MARGIN * np.ptp(signal)),
                float(signal.max() + _MARGIN * np.ptp(signal)),
            )
            for name, signal in self.signals.items()
        }
        everything = np.ones(len(guesses), bool)
        return Calibrated(predictor, self._fit(predictor, everything), table, ranges)

    def held_out(self, predictor: Predictor, *, by_perturbation: bool = False) -> wb.Array:
        """Each row's prediction by a fit without its frame, nor the neighbours in its block."""
        ranks = np.unique(self.frames, return_inverse=True)[1]
        blocks = ranks * _FOLDS // (ranks.max() + 1)
        kinds = np.unique(self.perturbations, return_inverse=True)[1]
        by_perturbation &= bool(kinds.any())
        guesses = np.full(len(blocks), np.nan)
        for block, kind in product(
            np.unique(blocks), np.unique(kinds) if by_perturbation else [-1]
        ):
            asked = (blocks == block) & ((kinds == kind) | (not by_perturbation))
            if asked.any():
                parameters = self._fit(predictor, (blocks != block) & (kinds != kind))
                guesses[asked] = _predict(predictor, parameters, _rows(self.signals, asked))
        return guesses

    def _fit(self, predictor: Predictor, rows: wb.Array) -> dict[str, wb.Array]:
        with tools.blame(f"Fitting the {predictor.name} predictor failed"):
            fitted = predictor.fit(_rows(self.signals, rows), self.scores[rows], self.weights[rows])
            return {name: np.array(value, order="C") for name, value in fitted.items()}


def finite(signals: Mapping[str, wb.Array]) -> wb.Array:
    """The rows in which every signal is a number."""
    return np.asarray(np.isfinite(list(signals.values())).all(axis=0))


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
