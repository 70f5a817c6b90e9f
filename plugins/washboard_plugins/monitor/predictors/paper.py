"""The predictor of Bär et al., "Performance Prediction for Semantic Segmentation by a
Self-Supervised Image Reconstruction Decoder" (CVPR Workshops 2022)."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

import washboard as wb
from washboard_plugins.monitor.predictor import Observation, Predictor
from washboard_plugins.perturbations.attacks.calibrated import Calibrated


class SegmentationPredictor(Predictor):
    """Judged as in that paper: on its four perturbations, at every level and at epsilon 0."""

    tasks = ("segmentation",)
    benchmark = tuple(
        {"type": name, "levels": list(range(1, len(Calibrated.levels) + 1)), "strengths": [0]}
        for name in ("calibrated_gaussian", "salt_and_pepper", "fgsm", "pgd")
    )
    thinned: ClassVar[tuple[str, ...]] = ("pgd",)


class Paper(SegmentationPredictor):
    """A quadratic in the PSNR of the reconstruction. It holds only at the calibration's exposure."""

    name = "paper"

    def signals(self, seen: Observation) -> dict[str, float]:
        return {"psnr": seen.psnr}

    def fit(
        self, signals: Mapping[str, wb.Array], scores: wb.Array, weights: wb.Array
    ) -> dict[str, wb.Array]:
        return {"coefficients": np.polyfit(signals["psnr"], scores, 2, w=np.sqrt(weights))}

    def predict(
        self, parameters: Mapping[str, wb.Array], signals: Mapping[str, wb.Array]
    ) -> wb.Array:
        return np.polyval(parameters["coefficients"], signals["psnr"])
