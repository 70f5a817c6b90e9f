"""The one image reader."""

import io
import os
import re
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageFile
import PIL.ImageOps

from washboard.arrays import Array, Image, Size
from washboard.errors import InputError
from washboard.tools.pixels import array_values, as_rgb, picture_values, refuse_floats

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".avif", ".tif", ".tiff", ".ppm", ".pgm",
)  # fmt: skip
MAX_PIXELS = 80_000_000
_JPEG_END = b"\xff\xd9"


class _StrictPillow:
    """Switches off Pillow's tolerance of truncated files while any thread here has an image open.

    Some libraries switch it on for the whole process, and they get it back afterwards.
    """

    def __init__(self) -> None:
        self.lock, self.readers, self.was_tolerant = threading.Lock(), 0, False

    def __enter__(self) -> None:
        with self.lock:
            self.readers += 1
            if PIL.ImageFile.LOAD_TRUNCATED_IMAGES:
                self.was_tolerant, PIL.ImageFile.LOAD_TRUNCATED_IMAGES = True, False

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.readers -= 1
            if self.was_tolerant and not self.readers:
                self.was_tolerant, PIL.ImageFile.LOAD_TRUNCATED_IMAGES = False, True


_strict_pillow = _StrictPillow()


def size_of(image: Array) -> Size:
    return image.shape[0], image.shape[1]


@contextmanager
def open_image(source: Path | bytes) -> Iterator[PIL.ImageFile.ImageFile]:
    """Open a file with Pillow. A damaged or oversized one is an input error that names it."""
    path = source if isinstance(source, Path) else "the stored image"
    file = source if isinstance(source, Path) else io.BytesIO(source)
    try:
        with _strict_pillow, PIL.Image.open(file) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise PIL.Image.DecompressionBombError
            yield picture
    except PIL.Image.DecompressionBombError as error:
        raise InputError(f"{path}: the limit is {MAX_PIXELS:,} pixels. Shrink it.") from error
    except (OSError, SyntaxError) as error:
        raise InputError(f"{path}: cannot read this image ({error}). Replace it.") from error


def read_image(source: Any, bit_depth: int | None = None) -> Image:
    """The upright 8-bit RGB pixels of a file, its bytes, a Pillow image, an array or a tensor.

    `bit_depth` is how many bits of a 16-bit image are in use.
    """
    return as_rgb(_values(source, all_bits=bit_depth is not None), bit_depth)


def check_image(path: Path) -> None:
    """Refuse a damaged file, at a fraction of the cost of reading it."""
    with open_image(path) as picture:
        if picture.format == "PNG":
            picture.verify()
        else:
            picture.draft("L", (1, 1))
            _load(picture, path)
            refuse_floats(picture)


def exif_turn(source: Any) -> tuple[int | None, Size]:
    """The EXIF orientation that `read_image` applies, if any, and the size before that turn."""
    if isinstance(source, Path | bytes):
        with open_image(source) as picture:
            return exif_turn(picture)
    if not isinstance(source, PIL.Image.Image):
        return None, (0, 0)
    # The base class reads the header alone; PNG's own method would decode the pixels.
    tag = PIL.Image.Image.getexif(source).get(PIL.ExifTags.Base.Orientation, 1)
    if tag not in range(2, 9):
        return None, (source.height, source.width)
    is_swapped = tag >= 5 and source.format == "TIFF"  # Pillow gives its size upright
    return tag, source.size if is_swapped else (source.height, source.width)


def peak_of_16_bits(source: Any) -> int | None:
    """The highest value in a 16-bit image. None for any other image, which is not decoded."""
    if isinstance(source, Path) and source.suffix.lower() in {".jpg", ".jpeg"}:
        return None
    if isinstance(source, Path | bytes):
        with open_image(source) as picture:
            if not (picture.mode.startswith("I") or _has_deep_colour(picture)):
                return None
    values = _values(source, all_bits=True)
    return int(np.atleast_3d(values)[..., :3].max()) if values.dtype == np.uint16 else None


def _values(source: Any, *, all_bits: bool) -> Array:
    if isinstance(source, PIL.Image.Image):
        return _upright_values(source.copy())
    if not isinstance(source, Path | bytes):
        return array_values(source)
    with open_image(source) as picture:
        needs_opencv = all_bits and _has_deep_colour(picture)
        _load(picture, source)
        if not needs_opencv:
            return _upright_values(picture)
    import cv2

    content = np.frombuffer(_content(source), np.uint8)
    return np.asarray(cv2.imdecode(content, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH))[..., ::-1]


def _upright_values(picture: PIL.Image.Image) -> Array:
    # Pillow would write the tags anew and fail on a camera's odd one, so keep only its parsed copy.
    picture.getexif()
    picture.info.pop("exif", None)
    PIL.ImageOps.exif_transpose(picture, in_place=True)
    return picture_values(picture)


def _has_deep_colour(picture: PIL.ImageFile.ImageFile) -> bool:
    """Whether a file has 16 bits for each colour, of which Pillow keeps only the upper 8."""
    decoding = str(picture.tile[0].args) if picture.tile else ""
    is_deep = re.search(r";16[BLN]|'RGB', 65535", decoding) is not None
    return is_deep and not picture.mode.startswith("I")


def _content(source: Path | bytes) -> bytes:
    return source.read_bytes() if isinstance(source, Path) else source


def _load(picture: PIL.Image.Image, source: Path | bytes) -> None:
    """Decode it. If a JPEG's data stops short of its end marker, libjpeg fills the rest with grey."""
    picture.load()
    if picture.format != "JPEG":
        return
    last_pixel = np.array(picture.getpixel((-1, -1)))
    if np.isin(last_pixel, (127, 128)).all():
        # Spare bytes before the marker change nothing, unless the decoder was still wanting data.
        data, end, rest = _content(source).rpartition(_JPEG_END)
        if _preview(data + end + rest) != _preview(data + b"U" * 1024 + end + rest):
            raise OSError("its data ends early")


def _preview(jpeg: bytes) -> bytes:
    with PIL.Image.open(io.BytesIO(jpeg)) as picture:
        picture.draft("L", (1, 1))
        return picture.tobytes()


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
    wanted = (path for path in found if path.suffix.lower() in suffixes)
    return sorted(wanted, key=lambda path: path.parts)  # paths themselves ignore case on Windows


def _leads_back(path: Path, top: Path) -> bool:
    """Whether this is a link into or above a folder that was entered on the way from `top`."""
    if not path.is_symlink():
        return False
    target = path.resolve()
    entered = (parent.resolve() for parent in path.parents if parent.is_relative_to(top))
    return any(target.is_relative_to(known) or known.is_relative_to(target) for known in entered)
