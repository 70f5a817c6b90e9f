"""The image types, and the one image reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps
from numpy.typing import NDArray

from washboard.api.errors import InputError

Array: TypeAlias = NDArray[Any]
Image: TypeAlias = NDArray[Any]
"""HxWx3 uint8 RGB."""
Size: TypeAlias = tuple[int, int]
"""Height, then width."""
Rng: TypeAlias = np.random.Generator

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm")
MAX_PIXELS = 80_000_000


def size_of(image: Array) -> Size:
    return image.shape[0], image.shape[1]


@contextmanager
def open_image(path: Path) -> Iterator[PIL.Image.Image]:
    """Open a file with Pillow. A damaged or oversized one is an input error that names it."""
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False  # some libraries switch it on for everyone
    try:
        with PIL.Image.open(path) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            yield picture
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{path}: the limit is {MAX_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: cannot read this image ({error}). Replace it.") from error


def read_image(path: Path) -> Image:
    """The upright RGB picture that a viewer shows."""
    with open_image(path) as picture:
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        return _as_rgb(picture)


def check_image(path: Path) -> None:
    """Refuse a damaged file, at a fraction of the cost of reading it."""
    with open_image(path) as picture:
        if picture.format == "PNG":
            picture.verify()
        else:
            picture.draft("L", (1, 1))
            picture.load()


def to_image(source: Any) -> Image:
    """An in-memory picture, from Pillow or as a uint8 array, as an `Image`."""
    if isinstance(source, PIL.Image.Image):
        return _as_rgb(source)
    array = np.asarray(source)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in {(), (3,), (4,)}:
        raise InputError(
            f"an image is {array.dtype} with shape {array.shape}. Give HxWx3 uint8 RGB, "
            "and declare any scaling on the model."
        )
    return array if array.shape[2:] == (3,) else _as_rgb(PIL.Image.fromarray(array))


def _as_rgb(picture: PIL.Image.Image) -> Image:
    if picture.mode == "F":
        raise InputError("a floating-point image has no fixed range. Save it with 8 or 16 bits.")
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16 bits to white
        picture = PIL.Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        paper = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(paper, picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def list_images(folder: Path) -> list[Path]:
    """The images in and below a folder, in name order, without hidden and stray files."""
    return sorted(
        path
        for path in folder.glob("**/*")
        if path.suffix.lower() in IMAGE_SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )
