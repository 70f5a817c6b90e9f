"""The baseline of ImageNet-C (Hendrycks and Dietterich, ICLR 2019)."""

from typing import ClassVar

import washboard as wb

_ERRORS = {
    "gaussian_noise": 88.6428,
    "shot_noise": 89.4468,
    "impulse_noise": 92.2640,
    "defocus_blur": 81.9880,
    "glass_blur": 82.6268,
    "motion_blur": 78.5948,
    "zoom_blur": 79.8360,
    "snow": 86.6816,
    "frost": 82.6572,
    "fog": 81.9324,
    "brightness": 56.4592,
    "contrast": 85.3204,
    "elastic_transform": 64.6056,
    "pixelate": 71.7840,
    "jpeg_compression": 60.6500,
}


class AlexNet(wb.PublishedBaseline):
    """AlexNet's published top-1 accuracy on ImageNet-C, which the literature's mCE divides by."""

    name = "alexnet"
    metric = "top1"
    clean = 100 - 43.5
    factors: ClassVar[dict[str, float]] = {name: 100 - error for name, error in _ERRORS.items()}
    caveat = (
        "AlexNet's errors were measured on the released ImageNet-C, which holds ImageNet's 50,000 "
        "validation images. This mCE compares with published ones only for those images, under the "
        "`imagenet-c` suite's conditions or as the released files."
    )

    def score_under(self, condition: wb.ConditionInfo) -> float:
        if condition.perturbation == "released_corruption":
            if condition.options.get("jpeg_quality", 85) != 85:
                raise wb.Undefined("alexnet's scores are for JPEG files of quality 85")
            name = condition.options["corruption"]
        elif condition.perturbation == "prerendered":
            name = condition.name
        elif condition.perturbation == "elastic_transform":
            raise wb.Undefined(
                "alexnet's score is for the released elastic_transform, which is another corruption "
                "than this any-size one. Use the `imagenet-c` suite or the bundle `imagenet_c_released`"
            )
        else:
            return super().score_under(condition)
        if name not in self.factors:
            raise wb.Undefined(f"alexnet has no score for {name}")
        return self.factors[name]
