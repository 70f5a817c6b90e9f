"""Datasets: where samples come from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt

from washboard.api.camera import Camera, DepthFile, DepthMaps
from washboard.api.options import ExistingPath
from washboard.api.plugin import Plugin
from washboard.arrays import Image


@dataclass(frozen=True, slots=True)
class Sample:
    """One image and its label. Keep it light: a dataset's samples are all in memory at once."""

    id: str
    """Unique, and free of the folder's own path: it seeds the noise and pairs runs."""
    image: Path | Image | Callable[[], Any]
    """A callable gives a path, a file's bytes, a Pillow image, an array or a tensor. A run
    fingerprints it by its fields if it is a dataclass, and otherwise by its pixels."""
    label: Any = None
    """As the format gives it; the task's `parse` and `label` make sense of it."""
    group: str | None = None
    """Samples of one group, such as one drive, are resampled together."""
    place: str = ""
    """Where it was declared, for messages: `labels.csv, row 7`."""
    metadata: Mapping[str, str | float | None] = field(default_factory=dict)
    """Other columns, such as the weather or the speed, to slice by or to give to the model."""
    depth: DepthFile | None = None
    """Filled in from the dataset's `depth`."""


@dataclass(frozen=True)
class Data:
    """What a dataset holds."""

    samples: Sequence[Sample]
    facts: dict[str, Any] = field(default_factory=dict)
    """Values for the task's dataset keys, such as `unit` or `classes`. The suite's own win."""
    sequence: bool = False
    """Whether the samples are consecutive frames."""


class Dataset(Plugin):
    """A format for images and labels."""

    kind = "dataset"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it serves; empty for any."""

    every: PositiveInt = Field(1, description="Keep every n-th sample.")
    resize: PositiveInt | None = Field(None, description="The shorter side, before perturbing.")
    crop: PositiveInt | None = Field(None, description="A centred square, after that resize.")
    sequence: bool | None = Field(
        None, description="Whether the samples are consecutive frames. Videos and logs are."
    )
    bit_depth: int | None = Field(
        None, ge=8, le=16, description="How many bits of its 16-bit images are in use, such as 12."
    )
    orientation: Literal["auto", "upright", "stored"] = Field(
        "auto",
        description="For images with an EXIF rotation: whether boxes and masks were drawn on the "
        "upright picture or on the stored pixels. `auto` tells by their size, or else refuses.",
    )
    metadata: ExistingPath | None = Field(
        None, description="A table with a row for each image, and columns such as the weather."
    )
    metadata_column: str | None = Field(
        None, description="That table's column of image names, if it is not called `image`."
    )
    camera: Camera = Field(
        Camera(), description="For conditions in real units: `focal` and others."
    )
    depth: DepthMaps | Literal["road"] | None = Field(
        None, description="For haze: depth maps, as `path` and `scale`, or `road` for a flat road."
    )

    @classmethod
    def recognise(cls, path: Path) -> dict[str, Any] | None:
        """For `washboard init`: the options that read this file or folder, if it is of this format."""
        return None

    def read(self) -> Data:
        """List every sample, without decoding images. `every`, `resize` and `crop` come later."""
        raise NotImplementedError(f"{type(self).__name__} must define read()")
