"""The published sets of perturbations."""

import washboard as wb
from washboard_plugins.perturbations.channels import HSV, RGB
from washboard_plugins.perturbations.imagenet_c import COMMON, VALIDATION
from washboard_plugins.perturbations.imagenet_c.released import JPEG_QUALITY, ReleasedCorruption


class Basic(wb.Bundle):
    """Blur, noise, distortion and the 12 channel shifts of Shen et al."""

    name = "basic"
    members = (
        "blur",
        "noise",
        "distortion",
        *(f"{channel}_{way}" for channel in RGB + HSV for way in ("darker", "lighter")),
    )


class Unseen(wb.Bundle):
    """The 7 ImageNet-C corruptions that Shen et al. keep out of training."""

    name = "unseen"
    members = ("motion_blur", "zoom_blur", "pixelate", "jpeg_compression", "snow", "frost", "fog")


class ImageNetC(wb.Bundle):
    """The 15 corruptions of the ImageNet-C benchmark, for images of any size."""

    name = "imagenet_c"
    members = COMMON


class ReleasedImageNetC(wb.Bundle):
    """The same 15 as the released files hold them, whose scores compare with published ones."""

    name = "imagenet_c_released"
    members = tuple(
        {"type": ReleasedCorruption.name, "corruption": name, "jpeg_quality": JPEG_QUALITY}
        for name in COMMON
    )


class ImageNetCAll(wb.Bundle):
    """All 19 ImageNet-C corruptions: the benchmark's 15 and the 4 meant for validation."""

    name = "imagenet_c_all"
    members = COMMON + VALIDATION


class Driving(wb.Bundle):
    """What a car's camera meets: rain, sun flare, shadow, dirt on the lens and low light."""

    name = "driving"
    members = ("rain", "sun_flare", "shadow", "lens_dirt", "low_light")
