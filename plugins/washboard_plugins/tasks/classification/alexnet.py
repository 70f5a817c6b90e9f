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
        "AlexNet's errors were measured on the released ImageNet-C: JPEG files of all 50,000 "
        "validation images, whose elastic transform and pixelation differ from those generated "
        "here. On generated or other images, this mCE is not comparable with published ones."
    )
