"""The Fréchet distance between two sets of features (Heusel et al., 2017)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import washboard as wb

_ROUNDING = 1e-9  # of the total variance


@dataclass(frozen=True)
class Gaussian:
    mean: wb.Array
    root: wb.Array
    """`root.T @ root` is the covariance. It has no more rows than samples, or than features."""

    @classmethod
    def fit(cls, features: wb.Array) -> Self:
        """From (N, D) features, with N at least 2."""
        mean = features.mean(axis=0, dtype=np.float64)
        root = (features - mean) / np.sqrt(len(features) - 1)
        if len(root) > len(mean):
            root = np.asarray(np.linalg.qr(root, mode="r"))
        return cls(mean, root)

    def distance(self, other: "Gaussian") -> float:
        """The trace of sqrt(C1 C2) is a sum of singular values, which is never complex."""
        variance = np.square(self.root).sum() + np.square(other.root).sum()
        shared = np.linalg.norm(self.root @ other.root.T, "nuc")
        distance = np.square(self.mean - other.mean).sum() + variance - 2 * shared
        return float(distance) if distance > _ROUNDING * variance else 0.0
