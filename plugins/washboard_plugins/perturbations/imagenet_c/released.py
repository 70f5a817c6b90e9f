"""The corruptions as the released ImageNet-C files hold them."""

from collections.abc import Iterator, Sequence

from pydantic import Field, field_validator

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._series import Series
from washboard_plugins.perturbations._severity import Corruption
from washboard_plugins.perturbations.imagenet_c import COMMON, VALIDATION
from washboard_plugins.perturbations.imagenet_c._forms import any_size_forms, released_forms
from washboard_plugins.perturbations.imagenet_c.digital import through_jpeg

SIZE = (224, 224)
JPEG_QUALITY = 85


class ReleasedCorruption(Series):
    """A corruption as in the released ImageNet-C: on a 224x224 image, then saved as a JPEG."""

    name = "released_corruption"
    levels = Corruption.levels
    unit = Corruption.unit

    corruption: str = Field(description="One of the 19, such as fog. It names the conditions.")
    jpeg_quality: int | None = Field(
        JPEG_QUALITY, ge=1, le=100, description="The quality of the JPEG step; null skips it."
    )

    @field_validator("corruption")
    @classmethod
    def _is_known(cls, name: str) -> str:
        if name not in COMMON + VALIDATION:
            raise ValueError(
                f"there is no such corruption. {tools.suggest(name, released_forms())}"
            )
        return name

    def default_name(self) -> str:
        return self.corruption

    def describe(self, strength: float) -> str:
        saved = f", saved as a JPEG of quality {self.jpeg_quality}" if self.jpeg_quality else ""
        kernel = any_size_forms()[self.corruption]
        return f"{kernel.describe(strength)} It is the released ImageNet-C's form{saved}."

    def check_samples(self, samples: wb.Samples) -> None:
        _check_size(samples.scene(0).image)

    def random_stream(self, scene: wb.Scene) -> wb.Rng:
        return scene.rng(self.corruption)

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        _check_size(image)
        for corrupted in released_forms()[self.corruption].render(image, strengths, rng):
            yield through_jpeg(corrupted, self.jpeg_quality) if self.jpeg_quality else corrupted


def _check_size(image: wb.Image) -> None:
    height, width = tools.size_of(image)
    if (height, width) != SIZE:
        raise wb.InputError(
            f"the released ImageNet-C is defined on 224x224 images, and this one is {width}x{height}. "
            "Add `resize: 256` and `crop: 224` to the dataset. To keep your size, write "
            "`scenarios: {corruptions: [imagenet_c]}`, whose scores cannot be set beside published ones."
        )
