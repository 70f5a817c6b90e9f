"""A ridge regression, with Gaussian bumps fitted to what it leaves.

Far from the calibration the bumps fade and the plane remains, where trees would give a constant.
"""

from collections.abc import Mapping

import numpy as np

import washboard as wb

_BUMPS = 100
_WIDTH = 2.0  # in standard deviations
_PENALTY = 0.003


def fit(signals: wb.Array, scores: wb.Array, weights: wb.Array) -> dict[str, wb.Array]:
    """`signals` is (N, K)."""
    mean, spread = signals.mean(0), np.maximum(signals.std(0), 1e-9)
    points, weights = (signals - mean) / spread, weights / weights.sum()
    terms = _with_constant(points)
    plane = _ridge(terms, scores, weights, np.diag([0] + [1] * len(mean)))
    centres = points[np.random.default_rng(0).permutation(len(points))[:_BUMPS]]
    roughness = _bumps(centres, centres) + 1e-4 * np.eye(len(centres))
    heights = _ridge(_bumps(points, centres), scores - terms @ plane, weights, roughness)
    return {"mean": mean, "spread": spread, "plane": plane, "centres": centres, "heights": heights}


def predict(fitted: Mapping[str, wb.Array], signals: wb.Array) -> wb.Array:
    points = (signals - fitted["mean"]) / fitted["spread"]
    bumps = _bumps(points, fitted["centres"]) @ fitted["heights"]
    return _with_constant(points) @ fitted["plane"] + bumps


def _with_constant(points: wb.Array) -> wb.Array:
    return np.column_stack([np.ones(len(points)), points])


def _bumps(points: wb.Array, centres: wb.Array) -> wb.Array:
    squares = (points**2).sum(1)[:, None] + (centres**2).sum(1) - 2 * points @ centres.T
    return np.exp(-squares / (2 * _WIDTH**2))


def _ridge(terms: wb.Array, target: wb.Array, weights: wb.Array, penalty: wb.Array) -> wb.Array:
    weighted = terms.T * weights
    return np.linalg.solve(weighted @ terms + _PENALTY * penalty, weighted @ target)
