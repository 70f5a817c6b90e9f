"""How an image's EXIF tag turns it upright, so that a task can turn its labels alike."""

from dataclasses import dataclass

import numpy as np

from washboard.arrays import Array, Size
from washboard.errors import InputError


@dataclass(frozen=True)
class Turn:
    """The rotation or mirroring that takes an image from its stored pixels to upright."""

    tag: int
    """EXIF's orientation, from 2 to 8."""
    stored_size: Size
    declared: bool
    """Whether the dataset says that its labels were drawn on the stored pixels."""

    @property
    def size(self) -> Size:
        """The size of the upright image."""
        return self.stored_size[::-1] if self._swaps else self.stored_size

    def applies_to(self, label_size: Size | None) -> bool:
        """Whether a label that was drawn on a picture of this size must be turned too."""
        if not self.declared and (label_size is None or self.size == self.stored_size):
            raise InputError(
                "the image has an EXIF rotation, and its size does not tell whether the labels "
                "were drawn before or after it. Give the dataset `orientation: upright` if they "
                "were drawn on the picture that a viewer shows, or `orientation: stored`."
            )
        return self.declared or label_size == self.stored_size

    def boxes(self, boxes: Array, *, relative: bool = False) -> Array:
        """Turn (K, 4) corners, in pixels or `relative` to the image's size."""
        corners = np.reshape(boxes, (-1, 2, 2))[..., :: -1 if self._swaps else 1]
        far_corner = (1, 1) if relative else self.size[::-1]
        return np.where(self._mirrors, far_corner - corners[:, ::-1], corners).reshape(-1, 4)

    def mask(self, mask: Array) -> Array:
        mask = mask.swapaxes(0, 1) if self._swaps else mask
        step_x, step_y = (-1 if mirrored else 1 for mirrored in self._mirrors)
        return np.ascontiguousarray(mask[::step_y, ::step_x])

    @property
    def _swaps(self) -> bool:
        return self.tag >= 5

    @property
    def _mirrors(self) -> tuple[bool, bool]:
        """Whether x and y are mirrored, after any swap of the two."""
        return self.tag in (2, 3, 6, 7), self.tag in (3, 4, 7, 8)
