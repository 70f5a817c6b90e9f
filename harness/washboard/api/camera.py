"""What a dataset may say of the camera that took it, and of the distances in its frames."""

from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from washboard.api.options import ExistingPath, Options
from washboard.api.view import View
from washboard.arrays import Array, Size
from washboard.errors import InputError
from washboard.tools.images import IMAGE_SUFFIXES, open_image
from washboard.tools.messages import explained

_DEPTH_SUFFIXES = (".png", ".npy", ".tif", ".tiff")


class Camera(Options):
    """The camera, for the images as they are stored. Only the keys that a suite uses are needed."""

    focal: float | None = Field(None, ge=1, description="The focal length, in pixels.")
    height: PositiveFloat | None = Field(None, description="Metres above the road.")
    horizon: float | None = Field(None, description="The horizon's row, from 0 at the top.")
    f_number: float | None = Field(None, ge=0.5, description="The lens's f-number, such as 2.")
    pixel_pitch: float | None = Field(
        None, ge=0.3, le=200, description="A pixel's width, in micrometres."
    )
    full_well: float | None = Field(None, ge=100, description="The electrons in a white pixel.")
    read_noise: NonNegativeFloat | None = Field(None, description="The read noise, in electrons.")
    fps: PositiveFloat | None = Field(None, description="The dataset's samples in each second.")

    @field_validator("horizon")
    @classmethod
    def _is_a_row(cls, horizon: float | None) -> float | None:
        if horizon and 0 < horizon < 1:
            raise ValueError("this is a row of pixels. Multiply it by the images' height")
        return horizon

    def need(self, *keys: str, purpose: str) -> list[float]:
        """The values of these keys. A missing one is an input error, since none is ever guessed."""
        missing = [key for key in keys if getattr(self, key) is None]
        if missing:
            fields = type(self).model_fields
            meanings = " ".join(f"`{key}`: {fields[key].description}" for key in missing)
            entries = ", ".join(f"{key}: ..." for key in missing)
            raise InputError(
                f"{purpose} needs facts about the camera. "
                f"Add `camera: {{{entries}}}` to the dataset. {meanings}"
            )
        return [getattr(self, key) for key in keys]

    def seen_in(self, view: View | None, every: int) -> Self:
        """The camera that would have taken the resized and cropped frames, and only every n-th."""
        scale = float(view.scale[1]) if view else 1
        # A shrunken frame's pixel collects the electrons, and the noise, of those that it covers.
        factors = {
            "focal": scale,
            "pixel_pitch": 1 / scale,
            "full_well": 1 / scale**2,
            "read_noise": 1 / scale,
            "fps": 1 / every,
        }
        given = self.model_dump(exclude_none=True)
        changed = {key: value * factors.get(key, 1) for key, value in given.items()}
        if view and self.horizon is not None:
            changed["horizon"] = float(view.to_view(np.array([0, self.horizon + 0.5]))[1]) - 0.5
        return self.model_copy(update=changed)


class DepthMaps(Options):
    """A folder with a map of distances for each image, at the same relative path."""

    path: ExistingPath = Field(description="The folder, of 16-bit PNG, TIFF or .npy files.")
    scale: PositiveFloat = Field(description="Metres for each stored unit: 0.001 for millimetres.")
    suffix: str = Field("", description="What follows an image's name in its map's name.")
    missing: PositiveFloat | None = Field(None, description="Metres where a map holds 0 or NaN.")

    def of(self, sample: str) -> "DepthFile":
        """Find the map of the sample with this id."""
        name = PurePosixPath(sample)
        stem = name.with_suffix("") if name.suffix.lower() in IMAGE_SUFFIXES else name
        for extension in _DEPTH_SUFFIXES:
            file = self.path / f"{stem}{self.suffix}{extension}"
            if file.is_file():
                return DepthFile(file, self.scale, self.missing)
        raise InputError(
            f"{self.path} has no depth map '{stem}{self.suffix}' ({', '.join(_DEPTH_SUFFIXES)}) "
            f"for the sample {sample}. Add it, or correct `path` or `suffix` under `depth`."
        )


@dataclass(frozen=True, slots=True)
class DepthFile:
    """One sample's depth map, which is read only when a condition asks for it."""

    path: Path
    scale: float
    missing: float | None

    def metres(self, size: Size, view: View | None) -> Array:
        """The float32 distances for an image of this size, resized and cropped as its frame is."""
        stored = self._stored()
        if stored.shape != size:
            raise InputError(
                f"{self.path} has the shape {stored.shape}, but its image has {size}. "
                "Save one distance for each pixel."
            )
        metres = stored.astype(np.float32) * self.scale
        unknown = ~(metres > 0)
        if unknown.any():
            if self.missing is None:
                raise InputError(
                    f"{self.path} has no distance for {unknown.sum():,} pixels, which may be sky or "
                    "gaps. Fill them in, or give their metres as `missing` under `depth`."
                )
            metres[unknown] = self.missing
        # The nearest value is taken, because a mean of near and far is the distance of nothing.
        return view.warp.mask(metres, outside=0) if view else metres

    def _stored(self) -> Array:
        if self.path.suffix == ".npy":
            with explained(f"{self.path}: cannot read this depth map", "Replace it."):
                return np.load(self.path).squeeze()
        with open_image(self.path) as picture:
            return np.asarray(picture)
