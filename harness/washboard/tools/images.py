"""The one image reader."""

import io
import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps

from washboard.arrays import Array, Image, Size
from washboard.errors import InputError

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif", ".tif", ".tiff", ".ppm", ".pgm",
)  # fmt: skip
MAX_PIXELS = 80_000_000
_JPEG_END = b"\xff\xd9"


def size_of(image: Array) -> Size:
    return image.shape[0], image.shape[1]


@contextmanager
def open_image(source: Path | bytes) -> Iterator[PIL.Image.Image]:
    """Open a file with Pillow. A damaged or oversized one is an input error that names it."""
    PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False  # some libraries switch it on for everyone
    path = source if isinstance(source, Path) else "the stored image"
    try:
        with PIL.Image.open(source if isinstance(source, Path) else io.BytesIO(source)) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            yield picture
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{path}: the limit is {MAX_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: cannot read this image ({error}). Replace it.") from error


def read_image(path: Path | bytes) -> Image:
    """The upright RGB picture that a viewer shows."""
    with open_image(path) as picture:
        _load(picture, path)
        picture.getexif()
        picture.info.pop("exif", None)  # or Pillow writes it anew, and fails on a camera's odd tag
        PIL.ImageOps.exif_transpose(picture, in_place=True)
        return _as_rgb(picture)


def check_image(path: Path) -> None:
    """Refuse a damaged file, at a fraction of the cost of reading it."""
    with open_image(path) as picture:
        if picture.format == "PNG":
            picture.verify()
        else:
            picture.draft("L", (1, 1))
            _load(picture, path)
            _refuse_floats(picture)


def to_image(source: Any) -> Image:
    """An in-memory picture, from Pillow or as a uint8 array, as an `Image`."""
    if isinstance(source, bytes):
        return read_image(source)
    if isinstance(source, PIL.Image.Image):
        return _as_rgb(source)
    array = np.asarray(source)
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in {(), (3,), (4,)}:
        raise InputError(
            f"an image is {array.dtype} with shape {array.shape}. Give HxWx3 uint8 RGB, "
            "and declare any scaling on the model."
        )
    if array.shape[2:] != (3,):
        return _as_rgb(PIL.Image.fromarray(array))
    return np.ascontiguousarray(array)  # OpenCV cannot write to a copy of a transposed array


def _load(picture: PIL.Image.Image, path: Path | bytes) -> None:
    """Decode it. If a JPEG's data stops short of its end marker, libjpeg fills the rest with grey."""
    picture.load()
    if picture.format == "JPEG" and np.isin(np.array(picture.getpixel((-1, -1))), (127, 128)).all():
        # Spare bytes before the marker change nothing, unless the decoder was still wanting data.
        content = path.read_bytes() if isinstance(path, Path) else path
        data, end, rest = content.rpartition(_JPEG_END)
        if _preview(data + end + rest) != _preview(data + b"U" * 1024 + end + rest):
            raise OSError("its data ends early")


def _preview(jpeg: bytes) -> bytes:
    with PIL.Image.open(io.BytesIO(jpeg)) as picture:
        picture.draft("L", (1, 1))
        return picture.tobytes()


def _refuse_floats(picture: PIL.Image.Image) -> None:
    if picture.mode == "F":
        raise InputError("a floating-point image has no fixed range. Save it with 8 or 16 bits.")


def _as_rgb(picture: PIL.Image.Image) -> Image:
    _refuse_floats(picture)
    if picture.mode.startswith("I"):  # Pillow's own conversion clips 16 bits to white
        picture = PIL.Image.fromarray((np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8))
    if picture.has_transparency_data:
        paper = PIL.Image.new("RGBA", picture.size, "white")
        picture = PIL.Image.alpha_composite(paper, picture.convert("RGBA"))
    return np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))


def list_images(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    """The images, or the files with other `suffixes`, in and below a folder, in name order.

    Hidden and stray files are left out. A link to a folder is followed if it leads elsewhere.
    """
    found = []
    for parent, folders, files in os.walk(folder, followlinks=True):
        here = Path(parent)
        folders[:] = [
            name for name in folders if name[0] != "." and not _leads_back(here / name, folder)
        ]
        found += [here / name for name in files if name[0] != "."]
    return sorted(path for path in found if path.suffix.lower() in suffixes)


def _leads_back(path: Path, top: Path) -> bool:
    """Whether this is a link into or above a folder that was entered on the way from `top`."""
    if not path.is_symlink():
        return False
    target = path.resolve()
    entered = (parent.resolve() for parent in path.parents if parent.is_relative_to(top))
    return any(target.is_relative_to(one) or one.is_relative_to(target) for one in entered)
