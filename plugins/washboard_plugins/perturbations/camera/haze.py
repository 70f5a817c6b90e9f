"""Haze by Koschmieder's law."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from threading import Lock
from typing import Literal, Self

import cv2
import numpy as np
from pydantic import Field, PositiveFloat, model_validator

import washboard as wb
from washboard import tools
from washboard_plugins.perturbations._filters import grey_to_rgb
from washboard_plugins.perturbations.camera._light import WHITE, light_of, to_grey, to_light
from washboard_plugins.perturbations.camera._physical import Physical, check_focal

_CONTRAST_AT_VISIBILITY = 0.05  # this defines the meteorological optical range
_OPAQUE = 10  # visibilities, beyond which nothing shows and tiny floats only slow the processor
_MODEL_LOCK = Lock()


class Haze(Physical):
    """Even haze or fog, which leaves 5% of an object's contrast at the visibility distance."""

    name = "haze"
    levels = (1000, 300, 100, 50, 25)
    strength_range = (5, 20_000)
    logarithmic = True
    unit = "metres of visibility"

    distance: PositiveFloat | Literal["road"] | None = Field(
        None,
        description="Metres to everything in view, or `road`. By default, the dataset's depth.",
    )
    depth_model: wb.Code | None = Field(
        None, description="A function from an RGB frame to the metres of each of its pixels."
    )
    farthest: PositiveFloat | None = Field(
        None, description="A cap on every distance, such as that of what stands above the horizon."
    )
    airlight: float = Field(200, ge=0, le=255, description="The haze's own grey level.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.distance and self.depth_model:
            raise ValueError("`distance` and `depth_model` both give the distances. Remove one")
        return self

    def describe(self, strength: float) -> str:
        return (
            f"Haze with a visibility of {strength:g} m, where 5% of an object's contrast is left."
        )

    def render(self, scene: wb.Scene, strengths: Sequence[float]) -> Iterator[wb.Scene]:
        metres = self._metres(scene)
        airlight = float(WHITE * light_of(self.airlight))
        contrast = to_light(scene.pixels())
        contrast -= airlight
        for visibility in strengths:
            path = np.minimum(metres, min(self.farthest or math.inf, _OPAQUE * visibility))
            transmission = np.exp(path * (math.log(_CONTRAST_AT_VISIBILITY) / visibility))
            light: wb.Array = cv2.multiply(contrast, grey_to_rgb(transmission))
            light += airlight
            yield scene.showing(to_grey(light))

    def _metres(self, scene: wb.Scene) -> wb.Array:
        """The float32 distance to each pixel."""
        if self.depth_model:
            return self._estimated(scene.pixels())
        source = self.distance or scene.depth
        if source is None:
            raise wb.InputError(
                "haze needs the distance to what the camera sees. Add `depth: {path: ..., scale: "
                "...}` to the dataset for depth maps, or `depth: road` for a flat road; or give "
                "haze a `distance` in metres or a `depth_model`."
            )
        if isinstance(source, int | float):
            return np.full(tools.size_of(scene.image), source, np.float32)
        metres = source() if callable(source) else _flat_road(scene)
        for warp in scene.warps:  # earlier steps of a chain have moved the pixels
            metres = warp.mask(metres, outside=0)
        return metres

    @cached_property
    def _model(self) -> Callable[[wb.Image], wb.Array]:
        assert self.depth_model
        return self.depth_model.load()

    def _estimated(self, image: wb.Image) -> wb.Array:
        with _MODEL_LOCK:  # the user's function need not be safe to call from several threads
            metres = np.array(self._model(image.copy()), np.float32).squeeze()
        if metres.shape != tools.size_of(image) or not (metres > 0).all():
            raise wb.InputError(
                f"{self.depth_model} must return positive metres in the frame's shape, "
                f"{tools.size_of(image)}. It gave {metres.shape}, and the least is {metres.min():g}."
            )
        return metres


def _flat_road(scene: wb.Scene) -> wb.Array:
    """The distances if all below the horizon is level ground, and all above it is sky."""
    focal, height, horizon = scene.camera.need(
        "focal", "height", "horizon", purpose="haze over a flat road"
    )
    check_focal(focal, scene)
    rows, columns = tools.size_of(scene.image)
    if horizon >= rows - 1:
        raise wb.InputError(
            f"the camera's `horizon` comes to row {horizon:g} of {rows}, which leaves no road in "
            "view. Give its row in the stored images, counted from the top."
        )
    below = np.arange(rows) - horizon
    metres = np.divide(focal * height, below, out=np.full(rows, np.inf), where=below > 0)
    return metres.astype(np.float32)[:, None].repeat(columns, axis=1)
