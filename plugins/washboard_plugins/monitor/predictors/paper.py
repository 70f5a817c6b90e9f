"""The predictor of Bär et al., "Performance Prediction for Semantic Segmentation by a
Self-Supervised Image Reconstruction Decoder" (CVPR Workshops 2022)."""

from collections.abc import Mapping

import numpy as np

import washboard as wb
from washboard_plugins.monitor.predictor import Observation
from washboard_plugins.monitor.predictors._segmentation import SegmentationPredictor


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
