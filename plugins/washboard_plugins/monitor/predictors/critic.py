"""The default predictor for segmentation."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import washboard as wb
from washboard_plugins.monitor.predictor import Observation
from washboard_plugins.monitor.predictors._conditions import PRACTICE
from washboard_plugins.monitor.predictors._segmentation import BroadPredictor

# A class that the critic expects on this share of the frame is probably in it.
_NOTICEABLE_SHARE = 0.005


class CriticPredictor(BroadPredictor):
    """Scores the mask against a small network's opinion of it, from the same pass of the model."""

    name = "critic"
    default = True
    widening = 1.25

    def practice(self) -> tuple[Any, ...]:
        return PRACTICE

    def signals(self, seen: Observation) -> dict[str, float]:
        review = seen.review
        # Pure black is no part of the scene. It is the rim of a lens, say, and has no labels.
        scene = ~seen.shown(review.black)[0]
        own, opinion = (seen.shown(maps)[:, scene] for maps in (review.own, review.opinion))
        return {
            "expected_iou": expected_iou(own.argmax(0), opinion) if scene.any() else 0,
            # This only raises the flag. It is in tenths, so that a few black shadows do not.
            "black_share": round(1 - scene.mean(), 1),
        }

    def fit(
        self, signals: Mapping[str, wb.Array], scores: wb.Array, weights: wb.Array
    ) -> dict[str, wb.Array]:
        # Errors grow with the score. On square roots, the frames that have failed count too.
        roots = np.sqrt(signals["expected_iou"])
        return {"line": np.polyfit(roots, np.sqrt(scores), 1, w=np.sqrt(weights))}

    def predict(
        self, parameters: Mapping[str, wb.Array], signals: Mapping[str, wb.Array]
    ) -> wb.Array:
        return np.polyval(parameters["line"], np.sqrt(signals["expected_iou"])).clip(0) ** 2


def expected_iou(mask: wb.Array, truth: wb.Array) -> float:
    """Return the mean IoU of K class ids, if (C, K) are the probabilities of the true ones.

    As in mIoU, a class counts if it is predicted, or else as far as it is likely to be there.
    """
    classes, cells = truth.shape
    predicted, labelled = np.bincount(mask, minlength=classes), truth.sum(1)
    hits = np.bincount(mask, truth[mask, np.arange(cells)], classes)
    ious = hits / (predicted + labelled - hits + 1e-6)
    present = np.where(predicted > 0, 1, -np.expm1(-labelled / (cells * _NOTICEABLE_SHARE)))
    return float(np.sum(ious * present) / present.sum())
