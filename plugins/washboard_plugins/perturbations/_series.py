"""The base of the built-in kernels, whose strengths share their work."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import washboard as wb
from washboard import tools


class Series(wb.Perturbation):
    """A perturbation that renders several strengths from one set of random draws."""

    def render(
        self, image: wb.Image, strengths: Sequence[float], rng: wb.Rng
    ) -> Iterator[wb.Image]:
        """A new image for each strength, none of which is 0. None may depend on the others."""
        raise NotImplementedError

    def random_stream(self, scene: wb.Scene) -> wb.Rng:
        """The generator that `render` gets for this scene."""
        return scene.rng(self.name)

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        for scene in scenes:
            new_rng, size = partial(self.random_stream, scene), tools.size_of(scene.image)
            images = self.apply_many(scene.pixels(), strengths, new_rng)
            for strength, image in zip(strengths, images, strict=True):
                yield scene.showing(image, self.warp(size, strength, new_rng()))

    def apply(self, image: wb.Image, strength: float, rng: wb.Rng) -> wb.Image:
        return next(self.apply_many(image, [strength], lambda: rng))

    def apply_many(
        self, image: wb.Image, strengths: Sequence[float], new_rng: Callable[[], wb.Rng]
    ) -> Iterator[wb.Image]:
        changed = self.render(image, [strength for strength in strengths if strength], new_rng())
        return (next(changed) if strength else image.copy() for strength in strengths)
