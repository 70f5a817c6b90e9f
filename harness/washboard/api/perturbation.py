"""Perturbations, and named bundles of them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Protocol

from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from washboard.api.plugin import Plugin
from washboard.api.scene import Scene
from washboard.api.warp import Warp
from washboard.arrays import Image, Rng, Size
from washboard.inference.subject import Subject
from washboard.tools.images import size_of


class Samples(Protocol):
    """The samples of a run."""

    @property
    def ids(self) -> Sequence[str]: ...

    def scene(self, position: int) -> Scene:
        """Decode the sample at this position."""

    def whole(self) -> "Samples":
        """The whole dataset, whatever `--limit` says, so that pixels need not depend on it."""

    def other(self, dataset: Any) -> "Samples":
        """The samples of a `DatasetSpec` option."""


class Perturbation(Plugin):
    """A change to what the camera saw, with one strength.

    Most define `apply` alone. One that moves pixels adds `warp`; one whose levels share work
    defines `apply_many`; one that needs the sample's id, its label or the model defines `perturb`;
    one that needs a clip's frames in order defines `perturb_clip`.
    """

    kind = "perturbation"
    levels: ClassVar[tuple[float, ...]]
    """The standard strengths, weakest first."""
    strength_range: ClassVar[tuple[float, float] | None] = None
    """By default, from 0 to the last level."""
    logarithmic: ClassVar[bool] = False
    levels_only: ClassVar[bool] = False
    pointwise: ClassVar[bool] = False
    """Whether `apply` changes each pixel by its own colour alone, and so works at any size."""
    unit: ClassVar[str] = "strength"
    factor: ClassVar[str | None] = None
    """The factor that this shares with others, as `red_darker` does with `red_lighter`."""
    factor_per_level: ClassVar[bool] = False
    replaces_image: ClassVar[bool] = False
    """Whether it ignores the pixels that it is given, so that it can only start a chain."""
    adversarial: ClassVar[bool] = False
    """Whether it searches for the change that harms the model, so that its pixels depend on that."""
    linked_strengths: ClassVar[bool] = False
    """Whether one strength builds on another, so that all are made even if only some are needed."""
    chains: ClassVar[bool] = False
    """Whether it applies its option `steps` in turn. `limits` builds its mixtures with it."""

    def standard_levels(self) -> tuple[float, ...]:
        """Override this where the options decide the levels."""
        return self.levels

    def limits(self) -> tuple[float, float]:
        return self.strength_range or (0, max(self.standard_levels()))

    def default_name(self) -> str:
        """The name in a condition's id, unless the suite gives another with `as`."""
        return self.name

    def describe(self, strength: float) -> str:
        """What this does at one strength, in a sentence or two for the reader of a report."""
        paragraph = (type(self).__doc__ or "").strip().partition("\n\n")[0]
        summary = " ".join(paragraph.split())
        return summary if self.levels_only else f"{summary} Here the {self.unit} is {strength:g}."

    def files(self) -> Mapping[str, bytes]:
        """What it made while `running`, by file name, to be saved in the run's folder."""
        return {}

    def check_samples(self, samples: Samples) -> None:
        """Raise `InputError` if the dataset lacks what this needs. `validate` calls it too."""

    def check_strength(self, strength: float, samples: Samples) -> None:
        """Raise `InputError` if a suite asks for a strength that this dataset cannot show."""

    def check(self, subject: Subject, samples: Sequence[str]) -> None:
        """Raise `InputError`, before the run starts, if this cannot serve that model or ids."""

    @contextmanager
    def running(self, subject: Subject, samples: Samples) -> Iterator[None]:
        """Wraps a whole run: the place to load a second model or to measure the data."""
        yield

    def apply(self, image: Image, strength: float, rng: Rng) -> Image:
        """Return a new image of the same size. `image` is read-only."""
        raise NotImplementedError(f"{type(self).__name__} must define apply()")

    def warp(self, size: Size, strength: float, rng: Rng) -> Warp | None:
        """How `apply` moves the pixels. `rng` starts in the same state as it does there."""
        return None

    def apply_many(
        self, image: Image, strengths: Sequence[float], new_rng: Callable[[], Rng]
    ) -> Iterator[Image]:
        """The very images that `apply` gives for these strengths, in order."""
        return (self.apply(image, strength, new_rng()) for strength in strengths)

    def random_stream(self, scene: Scene) -> Rng:
        """The generator that `apply` gets. `scene.clip_rng(self.name)` holds still on a clip."""
        return scene.rng(self.name)

    def perturb(
        self, scenes: Sequence[Scene], strengths: Sequence[float], subject: Subject
    ) -> Iterator[Scene]:
        """The first scene at each strength, then the second, and so on."""
        moves_pixels = type(self).warp is not Perturbation.warp  # a generator is slow to make
        for scene in scenes:
            size, new_rng = size_of(scene.image), partial(self.random_stream, scene)
            images = self.apply_many(scene.pixels(), strengths, new_rng)
            for strength, image in zip(strengths, images, strict=True):
                warp = self.warp(size, strength, new_rng()) if moves_pixels else None
                yield scene.showing(image, warp)

    def perturb_clip(self, scenes: Iterator[Scene], strength: float) -> Iterator[Scene]:
        """A scene for each frame of a clip, in order. It may read ahead before it yields."""
        raise NotImplementedError(f"{type(self).__name__} does not act on clips")

    @property
    def may_ask_model(self) -> bool:
        """Whether it defines `perturb`, and so may use more of a sample or model than the pixels."""
        return type(self).perturb is not Perturbation.perturb

    @property
    def reads_other_samples(self) -> bool:
        """Whether `running` learns from the dataset, so that added samples change every outcome."""
        return False

    @property
    def needs_clip(self) -> bool:
        """Whether it must get every frame of a clip, through `perturb_clip`."""
        return type(self).perturb_clip is not Perturbation.perturb_clip


class Bundle(Plugin):
    """One name for several perturbations."""

    kind = "bundle"
    members: ClassVar[tuple[Any, ...]]
    """Entries as a suite's scenario would list them."""


@dataclass(frozen=True)
class PerturbationAt:
    """A perturbation at one strength."""

    perturbation: Perturbation
    strength: float


def _step(value: Any, info: ValidationInfo) -> PerturbationAt:
    return value if isinstance(value, PerturbationAt) else (info.context or {})["step"](value)


def _step_as_written(step: PerturbationAt) -> dict[str, Any]:
    return {**step.perturbation.as_written(), "strengths": [step.strength]}


Step = Annotated[
    PerturbationAt,
    PlainValidator(_step),
    PlainSerializer(_step_as_written),
    WithJsonSchema({"type": ["string", "object"]}),
]
"""An option that names another condition: `fog/3`, `fgsm@2`, or a mapping with one level."""
