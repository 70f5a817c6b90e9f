"""The base of the built-in kernels, whose strengths share their work."""

from collections.abc import Callable, Iterator, Sequence

import washboard as wb


class Series(wb.Perturbation):
    """A perturbation that renders several strengths from one set of random draws."""

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        """A new image for each strength, none of which is 0. None may depend on the others."""
        raise NotImplementedError

    def apply(self, image: wb.Image, strength: float, rng: wb.Rng) -> wb.Image:
        return next(self.apply_many(image, [strength], lambda: rng))

    def apply_many(
        self, image: wb.Image, strengths: Sequence[float], new_rng: Callable[[], wb.Rng]
    ) -> Iterator[wb.Image]:
        above_zero = [strength for strength in strengths if strength]
        changed = self.render(image, above_zero, new_rng()) if above_zero else iter(())
        return (next(changed) if strength else image.copy() for strength in strengths)
