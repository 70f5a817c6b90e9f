"""Any transform of the albumentations library, as a perturbation."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Self

from pydantic import Field, model_validator

import washboard as wb
from washboard_plugins.perturbations._series import Series

if TYPE_CHECKING:
    from washboard_plugins.perturbations._transforms import Transform

_MIRRORING = ("HorizontalFlip", "TimeReverse", "Transpose", "D4", "SquareSymmetry")


class Albumentations(Series):
    """A transform of the albumentations library, by name. Labels move with the pixels."""

    name = "albumentations"
    levels = (1,)
    levels_only = True
    unit = "level"

    transform: str = Field(description="The class's name, such as RandomRain.")
    args: wb.Arguments = Field({}, description="Its arguments at every level. `p` defaults to 1.")
    level_args: tuple[wb.Arguments, ...] = Field(
        ({},), min_length=1, description="Further arguments for each level, weakest first."
    )
    restore_size: bool = Field(
        False, description="Stretch a cropped, padded or resized result back over the frame."
    )

    @model_validator(mode="after")
    def _builds(self) -> Self:
        for level in self.standard_levels():
            self._at(level).build()
        return self

    def standard_levels(self) -> tuple[float, ...]:
        return tuple(range(1, len(self.level_args) + 1))

    def default_name(self) -> str:
        return self.transform

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        if self.transform in _MIRRORING and subject.task.frame_task == "steering":
            raise wb.InputError(
                f"{self.transform} swaps left and right, so the steering labels would no longer "
                "be true. Choose another transform."
            )

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        seed = _seed(rng)
        return (self._at(level).image(image, seed) for level in strengths)

    def warp(self, size: wb.Size, strength: float, rng: wb.Rng) -> wb.Warp | None:
        return self._at(strength).warp(size, _seed(rng)) if strength else None

    def _at(self, level: float) -> "Transform":
        from washboard_plugins.perturbations._transforms import Transform

        args = {"p": 1, **self.args, **self.level_args[int(level) - 1]}
        return Transform(self.transform, args, self.restore_size)


def _seed(rng: wb.Rng) -> int:
    return int(rng.integers(1 << 63))
