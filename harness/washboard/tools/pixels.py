"""Turns decoded pictures, arrays and tensors of any depth into 8-bit RGB."""

from typing import Any

import numpy as np
import PIL.Image

from washboard.arrays import Array, Image
from washboard.errors import InputError

_CHANNELS = (1, 3, 4)
_ROUNDING = 1e-3  # how far resizing may take a float past 0 or 1


def picture_values(picture: PIL.Image.Image) -> Array:
    """The stored colours, as training code reads them: transparency is dropped, not blended."""
    refuse_floats(picture)
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16 bits to white
        return np.asarray(picture).clip(0, 65535).astype(np.uint16)
    if picture.mode == "P":  # which Pillow would warn of, if it has transparency
        picture = picture.convert("RGBA")
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def array_values(source: Any) -> Array:
    """An array or a tensor as 8-bit or 16-bit integers, with any channels last."""
    is_tensor = hasattr(source, "detach")
    if is_tensor:
        source = source.detach().cpu()
        source = source.float() if source.is_floating_point() else source
    array = np.asarray(source)
    may_start_with_channels = array.ndim == 3 and array.shape[0] in _CHANNELS
    if may_start_with_channels and (is_tensor or array.shape[2] not in _CHANNELS):
        array = array.transpose(1, 2, 0)
    fits = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in _CHANNELS)
    if not fits or not (array.dtype in (np.uint8, np.uint16) or array.dtype.kind == "f"):
        raise InputError(
            f"an image is {array.dtype} with shape {array.shape}. Give HxWx3 or 3xHxW RGB, as "
            "uint8 or as floats from 0 to 1."
        )
    if array.dtype.kind != "f":
        return array
    if not (array.min() >= -_ROUNDING and array.max() <= 1 + _ROUNDING):
        raise InputError(
            f"an image holds floats from {array.min():.3g} to {array.max():.3g}, not from 0 to 1. "
            "Take any Normalize or scaling out of the dataset, and give the model its `mean`, "
            "`std` or `scale`: conditions act on the camera's pixels."
        )
    return np.rint(array.astype(np.float32) * 255).astype(np.uint8)


def as_rgb(values: Array, bit_depth: int | None) -> Image:
    """`bit_depth` is how many bits of a 16-bit value are in use. It leaves 8-bit values alone."""
    values = np.atleast_3d(values)[..., :3]
    if values.dtype == np.uint16:
        values = _to_bytes(values, bit_depth or 16)
    if values.shape[2] == 1:
        return values.repeat(3, axis=2)
    return np.ascontiguousarray(values)  # OpenCV cannot write to a copy of a transposed array


def refuse_floats(picture: PIL.Image.Image) -> None:
    if picture.mode == "F":
        raise InputError("a floating-point image has no fixed range. Save it with 8 or 16 bits.")


def _to_bytes(values: Array, bit_depth: int) -> Array:
    if bit_depth == 16:
        return (values >> 8).astype(np.uint8)  # as Pillow and OpenCV do
    white = 2**bit_depth - 1
    if values.max() > white:
        raise InputError(
            f"the image holds the value {values.max()}, but with `bit_depth: {bit_depth}` white is "
            f"{white}. Correct the dataset's `bit_depth`."
        )
    return np.rint(values * np.float32(255 / white)).astype(np.uint8)
