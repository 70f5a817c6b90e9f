"""AugMix (Hendrycks et al. 2020), as an augmentation under the task's own loss."""

from collections.abc import Callable

import numpy as np
import PIL.Image
from PIL import ImageOps
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.train.method import Course, Example, Method

Picture = PIL.Image.Image
Operation = Callable[[Picture, float], Picture]
"""Takes an amount from -1 to 1."""


def _affine(picture: Picture, *matrix: float) -> Picture:
    return picture.transform(
        picture.size, PIL.Image.Transform.AFFINE, matrix, PIL.Image.Resampling.BILINEAR
    )


# Its nine operations, which leave out all that resemble ImageNet-C's corruptions.
_TONAL: tuple[Operation, ...] = (
    lambda picture, _: ImageOps.autocontrast(picture),
    lambda picture, _: ImageOps.equalize(picture),
    lambda picture, amount: ImageOps.posterize(picture, max(1, 4 - int(4 * abs(amount)))),
    lambda picture, amount: ImageOps.solarize(picture, 256 - int(256 * abs(amount))),
)
_GEOMETRIC: tuple[Operation, ...] = (
    lambda picture, amount: picture.rotate(30 * amount, PIL.Image.Resampling.BILINEAR),
    lambda picture, amount: _affine(picture, 1, 0.3 * amount, 0, 0, 1, 0),
    lambda picture, amount: _affine(picture, 1, 0, 0, 0.3 * amount, 1, 0),
    lambda picture, amount: _affine(picture, 1, 0, amount * picture.width / 3, 0, 1, 0),
    lambda picture, amount: _affine(picture, 1, 0, 0, 0, 1, amount * picture.height / 3),
)


class AugMix(Method):
    """Blend each image with a few random chains of tonal and geometric changes."""

    name = "augmix"
    uses_basis = False

    severity: float = Field(3, ge=0.1, le=10)
    width: PositiveInt = Field(3, description="How many chains are blended.")

    def examples(self, course: Course, scene: wb.Scene, rng: wb.Rng) -> list[Example]:
        # No box, mask or steering angle is true of a blend of differently moved pictures.
        task = course.subject.task
        operations = _TONAL if task.labels_move or task.name == "steering" else _TONAL + _GEOMETRIC
        clean = course.example(scene)
        image, share = clean.input.image, rng.random()
        blend = np.float32(1 - share) * image
        for weight in rng.dirichlet(np.ones(self.width)):
            picture = PIL.Image.fromarray(image)
            for index in rng.integers(len(operations), size=rng.integers(1, 4)):
                amount = rng.uniform(0.1, self.severity) / 10 * rng.choice([-1, 1])
                picture = operations[index](picture, amount)
            blend += np.float32(share * weight) * np.asarray(picture)
        return [clean.showing(np.rint(blend).clip(0, 255).astype(np.uint8))]
