"""What the built-in predictors share: how they are judged, and what they are calibrated on."""

from typing import Any, ClassVar

from washboard_plugins.monitor.predictor import Predictor
from washboard_plugins.monitor.predictors._conditions import FURTHER
from washboard_plugins.perturbations.attacks.calibrated import Calibrated


class SegmentationPredictor(Predictor):
    """Judged as by Bär et al.: on their four perturbations, at every level and at epsilon 0."""

    tasks = ("segmentation",)
    benchmark = tuple(
        {"type": name, "levels": list(range(1, len(Calibrated.levels) + 1)), "strengths": [0]}
        for name in ("calibrated_gaussian", "salt_and_pepper", "fgsm", "pgd")
    )
    thinned: ClassVar[tuple[str, ...]] = ("pgd",)


class BroadPredictor(SegmentationPredictor):
    """Calibrated on poor light, blur, colour casts and weather, besides that benchmark."""

    thinned = (*SegmentationPredictor.thinned, *(each.get("as", each["type"]) for each in FURTHER))

    def calibration(self) -> tuple[Any, ...]:
        return *self.benchmark, *FURTHER
