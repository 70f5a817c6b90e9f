"""The keys that say how a frame becomes a model's input, and the geometry that follows."""

from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from washboard.api.options import Options
from washboard.api.view import View, centred, shorter_side_to
from washboard.arrays import Size
from washboard.errors import InputError
from washboard.tools.resize import Interpolation


def _multiplier(value: Any) -> float:
    scale = float(Fraction(str(value)))
    if not 0 < scale <= 1:
        raise ValueError(
            "it multiplies values of 0 to 255: write 1/255 for 0 to 1, or 1 for 0 to 255"
        )
    return scale


class Margins(Options):
    top: NonNegativeInt = 0
    bottom: NonNegativeInt = 0
    left: NonNegativeInt = 0
    right: NonNegativeInt = 0


class Preprocessing(Options):
    """The keys that every model shares, in the order in which they act."""

    crop: Margins = Field(Margins(), description="Pixels off top, bottom, left and right.")
    shorter_side: PositiveInt | None = Field(
        None, description="Resize to this, then take height and width from the centre."
    )
    longer_side: PositiveInt | None = Field(None, description="A cap on that resize.")
    stretch: tuple[PositiveInt, PositiveInt] | None = Field(
        None, description="Or resize to this height and width, before taking the centre."
    )
    height: PositiveInt | None = Field(None, description="Of the input. By default, the image's.")
    width: PositiveInt | None = Field(None, description="Of the input. By default, the image's.")
    interpolation: Interpolation = Field(
        "linear", description="One of OpenCV's filters, or of Pillow's, such as pillow_cubic."
    )
    letterbox: int | None = Field(
        None, ge=0, le=255, strict=True, description="Keep the aspect; pad with this grey."
    )
    color: Literal["rgb", "bgr", "yuv", "gray"] = Field(
        "rgb", description="rgb, bgr, yuv, or gray for one channel."
    )
    scale: Annotated[float, BeforeValidator(_multiplier, json_schema_input_type=float | str)] = (
        Field(1 / 255, description="Multiplies the values, which are 0 to 255.")
    )
    mean: float | tuple[float, float, float] = Field(0, description="Subtracted after `scale`.")
    std: PositiveFloat | tuple[PositiveFloat, PositiveFloat, PositiveFloat] = Field(
        1, description="Divides after `mean`."
    )
    layout: Literal["nchw", "nhwc"] = Field("nchw", description="nchw or nhwc.")

    @model_validator(mode="before")
    @classmethod
    def _any_case(cls, keys: Any) -> Any:
        words = {"color", "layout", "interpolation"} & keys.keys()
        return {**keys, **{key: str(keys[key]).lower() for key in words}}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.height is None) != (self.width is None):
            raise ValueError("give both height and width, or neither")
        if self.color == "gray" and tuple in (type(self.mean), type(self.std)):
            raise ValueError("`color: gray` has one channel, so give one mean and one std")
        return self

    def view(self, frame: Size) -> View:
        """What the model sees of a frame of this size."""
        return _view(self, frame)


@lru_cache(maxsize=32)
def _view(keys: Preprocessing, frame: Size) -> View:
    crop = keys.crop
    window = (frame[0] - crop.top - crop.bottom, frame[1] - crop.left - crop.right)
    if min(window) < 1:
        raise InputError(f"the model's crop leaves nothing of a {frame[1]}x{frame[0]} image.")
    size = (keys.height, keys.width) if keys.height and keys.width else None
    resized = size or window
    # An image that the dataset has already brought to size is not resized twice.
    if keys.shorter_side and window != size:
        resized = shorter_side_to(window, keys.shorter_side)
        if keys.longer_side and max(resized) > keys.longer_side:
            resized = _fitted(window, (keys.longer_side, keys.longer_side))
    elif keys.stretch and window != size:
        resized = keys.stretch
    elif keys.letterbox is not None and size:
        resized = _fitted(window, size)
    size = size or resized
    corner = (crop.top, crop.left)
    return View(frame, corner, window, resized, centred(resized, size), size, keys.interpolation)


def _fitted(size: Size, room: Size) -> Size:
    ratio = min(room[0] / size[0], room[1] / size[1])
    return max(1, round(size[0] * ratio)), max(1, round(size[1] * ratio))
