"""Gets the stored ids or colours out of a mask file, a Pillow image or an array."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import PIL.ExifTags
import PIL.Image
import PIL.ImageOps

import washboard as wb
from washboard import tools

PaletteReading = Literal["indices", "greys"]
_MODES_OF_IDS = {"1", "L", "P", "F", "I", "I;16", "I;16B"}


@dataclass(frozen=True)
class MaskSource:
    """A mask that is read only when its image is, so that memory stays flat."""

    source: Path | Callable[[], Any] | Any
    turn: wb.Turn | None = None
    """Set if the mask was drawn on its image's stored pixels, not on the upright ones."""
    own_palette: bool = False
    """Whether the dataset's files differ in their palettes, as an optimiser leaves them."""

    def __fingerprint__(self) -> Any:
        stored = self._fetched()
        content = stored if isinstance(stored, Path | bytes) else np.asarray(stored)
        return (content, self.turn.tag) if self.turn else content

    def upright(self, turn: wb.Turn) -> Self:
        with self._opened() as mask:
            if not isinstance(mask, PIL.Image.Image):
                size = tools.size_of(mask)
            elif mask.getexif().get(PIL.ExifTags.Base.Orientation, 1) > 1:
                return self  # its own tag turns it
            else:
                size = mask.height, mask.width
        return replace(self, turn=turn) if turn.applies_to(size) else self

    def values(
        self, ids: Collection[int], reading: PaletteReading | None, *, in_colour: bool
    ) -> wb.Array:
        """HxW ids, or HxWx3 colours. `ids` are those that the dataset knows."""
        with self._opened() as mask:
            if isinstance(mask, PIL.Image.Image):
                if mask.format == "JPEG":
                    raise wb.InputError("JPEG changes the ids in a mask. Export the masks as PNG.")
                picture = PIL.ImageOps.exif_transpose(mask)
                if in_colour or picture.mode not in _MODES_OF_IDS:
                    picture = picture.convert("RGB")
                mask = np.asarray(picture)
                if picture.mode == "P":
                    palette = np.reshape(picture.getpalette() or (), (-1, 3)).astype(np.uint8)
                    mask = self._through_palette(mask, palette, ids, reading)
        return self.turn.mask(mask) if self.turn else mask

    def _through_palette(
        self,
        indices: wb.Array,
        palette: wb.Array,
        ids: Collection[int],
        reading: PaletteReading | None,
    ) -> wb.Array:
        """A palette usually only shows the ids. But an optimiser moves a grey mask's ids into it."""
        used = np.flatnonzero(np.bincount(indices.ravel()))
        length = max(used[-1], *np.flatnonzero(palette.any(axis=1)), 0) + 1  # without its padding
        palette = np.pad(palette, ((0, 256), (0, 0)))[:length]
        greys, is_grey = palette[:, 0], (palette == palette[:, :1]).all()
        if reading is None and self.own_palette and not is_grey:
            raise wb.InputError(
                "the masks differ in their palettes, so one index may stand for several classes. "
                "Give the dataset each class's `colors` or, if the indices are the ids, "
                "`palette: indices`."
            )
        if reading is None and is_grey and not np.array_equal(greys[used], used):
            reading = "greys" if self.own_palette else _reading_of(greys, used, ids)
        return greys[indices] if reading == "greys" else indices

    def _fetched(self) -> Any:
        stored = self.source() if callable(self.source) else self.source
        return Path(stored) if isinstance(stored, str) else stored

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        stored = self._fetched()
        if isinstance(stored, Path | bytes):
            with tools.open_image(stored) as picture:
                yield picture
        elif isinstance(stored, PIL.Image.Image):
            yield stored
        else:
            array = np.asarray(stored)
            yield array[0] if array.ndim == 3 and len(array) == 1 else array


def palettes_differ(files: Iterable[Path]) -> bool:
    """Whether two of these masks give one index different colours. Only headers are read."""
    longest = b""
    for file in files:
        # A damaged mask is reported when it is read.
        with suppress(wb.InputError), tools.open_image(file) as picture:
            palette = bytes(picture.palette.palette).rstrip(b"\0") if picture.palette else b""
            shorter, longest = sorted((palette, longest), key=len)
            if not longest.startswith(shorter):
                return True
    return False


def _reading_of(greys: wb.Array, used: wb.Array, ids: Collection[int]) -> PaletteReading:
    """Tell what holds the ids. The whole palette decides, so files that share one are read alike."""
    shades = set(greys.tolist())
    shows_two_classes = shades == {0, 255} and 1 in ids and 2 not in ids
    if shows_two_classes or not shades <= set(ids):
        return "indices"
    if len(used) == len(greys) or not set(range(len(greys))) <= set(ids):
        return "greys"
    raise wb.InputError(
        "the mask has a grey palette, and its ids could be the indices or the greys. Give the "
        "dataset `palette: indices` or `palette: greys`."
    )
