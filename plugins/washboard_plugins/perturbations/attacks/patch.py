"""A printed patch that harms the model wherever it is seen (Brown et al., 2017)."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

import washboard as wb
from washboard import tools

PRINTABLE = (0.1, 0.9)
"""Ink is never black and paper never white, so a learnt patch stays between these."""


@dataclass
class _Prints:
    """The patches of one run."""

    images: list[wb.Image] = field(default_factory=list)
    later_half: frozenset[str] = frozenset()
    """Where there are two patches, the ids of the samples that get the second."""


class Patch(wb.Perturbation):
    """A printed square, learnt to harm the model, at a random place, tilt and light."""

    name = "patch"
    levels = (0.01, 0.02, 0.05, 0.1, 0.2)
    strength_range = (0, 0.3)
    unit = "share of the frame"
    adversarial = True
    advice: ClassVar[str] = "Try more `steps`, or more images to `learn_on`."

    learn_on: wb.DatasetSpec | None = Field(
        None,
        description="Other images to learn from; they need no labels. Without it, each half of "
        "the dataset gets a patch that was learnt on the other half.",
    )
    steps: NonNegativeInt = Field(
        300, description="Each takes four gradients. With 0, the patch stays random."
    )
    pixels: PositiveInt = Field(32, le=1024, description="The patch's own width and height.")
    image: wb.ExistingPath | None = Field(
        None, description="A patch from an earlier run, to show instead of learning one."
    )

    @model_validator(mode="after")
    def _learnt_or_given(self) -> Self:
        unused = self.model_fields_set & {"learn_on", "steps", "pixels"}
        if self.image and unused:
            raise ValueError(f"`image` is shown as it is, so remove {', '.join(sorted(unused))}")
        return self

    @property
    def reads_other_samples(self) -> bool:
        return self._learns and not self.learn_on

    def check(self, subject: wb.Subject, samples: Sequence[str]) -> None:
        if self._learns and not subject.network.differentiable:
            raise wb.InputError(
                f"learning a patch needs gradients, which a model of type {subject.model.name} "
                "does not give. Learn one on a torch model, and name its patch.png as `image`."
            )

    @contextmanager
    def running(self, subject: wb.Subject, samples: wb.Samples) -> Iterator[None]:
        if self.image:
            self._prints.images = [tools.read_image(self.image)]
        elif self._learns:
            self._learn(subject, samples)
        yield

    def files(self) -> Mapping[str, bytes]:
        names = ("patch.png", "patch-second-half.png")
        return {
            name: cv2.imencode(".png", image[..., ::-1])[1].tobytes()
            for name, image in zip(names, self._prints.images, strict=False)
        }

    def perturb(
        self, scenes: Sequence[wb.Scene], strengths: Sequence[float], subject: wb.Subject
    ) -> Iterator[wb.Scene]:
        from washboard_plugins.perturbations.attacks._placement import Placement

        for scene in scenes:
            patch, view = self._patch_for(scene), subject.prepare(scene).view
            for share in strengths:
                if share:
                    placement = Placement.drawn(view, share, scene.rng(self.name))
                    yield scene.showing(placement.shown(patch, scene.pixels()))
                else:
                    yield scene

    def _patch_for(self, scene: wb.Scene) -> wb.Image:
        if self.image or self._learns:
            return self._prints.images[scene.id in self._prints.later_half]
        return self._random(scene.seed)

    def _random(self, seed: int) -> wb.Image:
        values = np.random.default_rng(abs(seed)).uniform(*PRINTABLE, (self.pixels, self.pixels, 3))
        return np.rint(values * 255).astype(np.uint8)

    def _learn(self, subject: wb.Subject, samples: wb.Samples) -> None:
        from washboard_plugins.perturbations.attacks._patch_learning import learn

        if self.learn_on:
            source = samples.other(self.learn_on)
            _refuse_shared_images(source, samples)
            stretches = [range(len(source.ids))]
        else:
            source = samples.whole()
            middle = len(source.ids) // 2
            if not middle:
                raise wb.InputError(
                    "a patch is learnt on other images than it is scored on, and the dataset has "
                    "only one. Name others with `learn_on`."
                )
            # Whole halves, because neighbouring frames of a video are nearly the same image.
            stretches = [range(middle, len(source.ids)), range(middle)]
            self._prints.later_half = frozenset(source.ids[middle:])
        start = self._random(source.scene(0).seed)
        self._prints.images = [
            learn(start, subject, source, positions, self.steps, self.levels)
            for positions in stretches
        ]

    @property
    def _learns(self) -> bool:
        return self.steps > 0 and not self.image

    @cached_property
    def _prints(self) -> _Prints:
        return _Prints()


def _refuse_shared_images(learnt_on: wb.Samples, scored: wb.Samples) -> None:
    def digests(samples: wb.Samples) -> Iterator[str]:
        return (tools.digest(samples.scene(position).image) for position in range(len(samples.ids)))

    seen = set(digests(learnt_on))
    for sample, digest in zip(scored.ids, digests(scored), strict=True):
        if digest in seen:
            raise wb.InputError(
                f"sample {sample} is also in `learn_on`, so the patch would be scored on an image "
                "that it has seen. Name other images, or remove `learn_on`."
            )
