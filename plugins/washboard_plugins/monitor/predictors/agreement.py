"""A predictor that asks the model about the mirrored frame too."""

from collections.abc import Mapping

import numpy as np

import washboard as wb
from washboard_plugins.monitor.predictor import Observation
from washboard_plugins.monitor.predictors import _regression
from washboard_plugins.monitor.predictors._segmentation import BroadPredictor

_STRIDE = 4  # in input pixels: the signals are means, so a sparse grid serves
_TINY = 1e-6


class Agreement(BroadPredictor):
    """Compares the scores with those of the mirrored frame, at the cost of a second pass."""

    name = "agreement"

    def signals(self, seen: Observation) -> dict[str, float]:
        mirrored = seen.output_for(seen.pixels[..., ::-1])
        own = _probabilities(seen, seen.output[0])
        other = _probabilities(seen, mirrored[0][..., ::-1])
        classes, pixels = own.shape
        mask, other_mask = own.argmax(0), other.argmax(0)
        areas, other_areas = (np.bincount(ids, minlength=classes) for ids in (mask, other_mask))
        shared = np.bincount(mask[mask == other_mask], minlength=classes)
        expected = np.bincount(mask, other[mask, np.arange(pixels)], classes)
        brightness = max(seen.shown(seen.pixels).mean(), _TINY)
        return {
            # Over every class, not those present: a failing model loses the small ones first.
            "mirror_iou": _mean_iou(shared, areas, other_areas),
            "mirror_soft_iou": _mean_iou(expected, areas, other.sum(1)),
            "mirror_distance": np.abs(own - other).sum(0).mean() / 2,
            # An attack makes the model sure of itself, but only the way round that it was aimed.
            "mirror_entropy_gain": _entropy(other) - _entropy(own),
            "largest_class": areas.max() / pixels,
            "relative_psnr": seen.psnr + 20 * np.log10(brightness),
        }

    def fit(
        self, signals: Mapping[str, wb.Array], scores: wb.Array, weights: wb.Array
    ) -> dict[str, wb.Array]:
        return _regression.fit(_matrix(signals), scores, weights)

    def predict(
        self, parameters: Mapping[str, wb.Array], signals: Mapping[str, wb.Array]
    ) -> wb.Array:
        return _regression.predict(parameters, _matrix(signals))


def _matrix(signals: Mapping[str, wb.Array]) -> wb.Array:
    return np.column_stack([signals[name] for name in sorted(signals)])


def _probabilities(seen: Observation, scores: wb.Array) -> wb.Array:
    """Return (C, K) probabilities, at K pixels on a grid."""
    if scores.ndim != 3 or len(scores) < 2:
        raise wb.InputError(
            "the agreement predictor needs the model's (N, C, h, w) scores, not class ids."
        )
    step = max(round(_STRIDE * scores.shape[1] / seen.view.size[0]), 1)
    scores = seen.shown(scores)[:, ::step, ::step].reshape(len(scores), -1)
    if scores.min() >= 0 and np.allclose(scores.sum(0), 1, atol=1e-2):
        return scores  # the model ends in its own softmax
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(0))
    return powers / powers.sum(0)


def _mean_iou(shared: wb.Array, first: wb.Array, other: wb.Array) -> float:
    return float(np.mean(shared / (first + other - shared + _TINY)))


def _entropy(probabilities: wb.Array) -> float:
    return float(-(probabilities * np.log(probabilities + _TINY)).sum(0).mean())
