"""Running an albumentations transform, and finding out where it put the pixels."""

import inspect
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from pydantic import ValidationError
from scipy.spatial import KDTree

import washboard as wb
from washboard import tools

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it calls home

import albumentations as library
from albumentations.augmentations.dropout.transforms import BaseDropout
from albumentations.augmentations.geometric.distortion import BaseDistortion

_KNOWN: dict[str, Any] = {
    name: item
    for name, item in vars(library).items()
    if inspect.isclass(item)
    and issubclass(item, library.ImageOnlyTransform | library.DualTransform)
    and name not in {"ImageOnlyTransform", "DualTransform"}
}
_NEED_MORE = (
    "AtLeastOneBBoxRandomCrop", "BBoxSafeRandomCrop", "ConstrainedCoarseDropout",
    "CropNonEmptyMaskIfExists", "FDA", "HistogramMatching", "MaskDropout", "Mosaic",
    "OverlayElements", "PixelDistributionAdaptation", "RandomCropNearBBox",
    "RandomSizedBBoxSafeCrop", "TextImage",
)  # fmt: skip
_TEARING = ("GridElasticDeform", "RandomGridShuffle")
_FOR_VOLUMES = ("CubicSymmetry", *(name for name in _KNOWN if name.endswith("3D")))
REFUSED = {
    **dict.fromkeys(_NEED_MORE, "needs the labels, or further images"),
    **dict.fromkeys(_TEARING, "tears the image into pieces that labels cannot follow"),
    **dict.fromkeys(("FromFloat", "Normalize", "ToFloat"), "belongs in the model's preprocessing"),
    **dict.fromkeys(_FOR_VOLUMES, "is for volumes"),
    "Lambda": "needs Python functions, which belong in a plugin",
}
USABLE = sorted(_KNOWN.keys() - REFUSED.keys())
_IN_PLACE = (
    library.ImageOnlyTransform,
    BaseDropout,
    library.PixelDropout,
    library.Morphological,
    library.NoOp,
)
_INSIDE = 0.5
"""Marks the frame's own pixels in a probe. No whole-numbered fill value equals it."""
_PROBES = 1000
_WORST_FIT = 1.5


class _RoughWarp(wb.Warp):
    """A mapping that may fold or jump, so that following its slope would lose a point."""

    def points(self, points: wb.Array) -> wb.Array:
        nearest = self._every_pixel.query(np.asarray(points) - 0.5)[1]
        return np.column_stack(np.unravel_index(nearest, self.size)[::-1]) + 0.5

    @cached_property
    def _every_pixel(self) -> KDTree:
        return KDTree(self.source.reshape(-1, 2), 64, balanced_tree=False, compact_nodes=False)


@dataclass(frozen=True)
class Transform:
    """A recipe. The library's objects hold their generator, so each use builds its own."""

    name: str
    args: dict[str, Any]
    restore_size: bool

    def build(self, seed: int = 0) -> Any:
        """Make the library's object. Raise `ValueError`, as a validator does, if it is unusable."""
        if self.name in REFUSED:
            raise ValueError(f"{self.name} {REFUSED[self.name]}. Choose another transform")
        if self.name not in _KNOWN:
            hint = tools.suggest(self.name, USABLE)
            raise ValueError(f"albumentations has no transform '{self.name}'. {hint}")
        kind = _KNOWN[self.name]
        accepted = inspect.signature(kind.__init__).parameters.keys() - {"self"}
        unknown = self.args.keys() - accepted
        if unknown:
            key = min(unknown)
            raise ValueError(f"{self.name} has no argument '{key}'. {tools.suggest(key, accepted)}")
        # Unless it is strict, the library answers some bad values by using all its defaults.
        strict = {"strict": True} if kind.__init__.__name__ == "custom_init" else {}
        try:
            built = kind(**self.args, **strict)
        except (ValueError, TypeError) as error:
            raise ValueError(f"{self.name}: {_explain(error)}") from None
        if getattr(built, "border_mode", cv2.BORDER_CONSTANT) != cv2.BORDER_CONSTANT:
            raise ValueError(
                f"{self.name}: this `border_mode` fills the border with copies of the scene, "
                "whose objects have no labels. Use 0, with `fill` for its colour"
            )
        built.set_random_seed(seed)
        return built

    def image(self, image: wb.Image, seed: int) -> wb.Image:
        out = self._run(self.build(seed), image.copy())
        if out.dtype != np.uint8 or out.shape != image.shape:
            raise wb.InputError(
                f"{self.name} gave {out.dtype} with shape {out.shape}. "
                "Change its arguments so that it keeps 3 channels of 8 bits."
            )
        return out

    def warp(self, size: wb.Size, seed: int) -> wb.Warp | None:
        """Send each pixel's coordinates through the same draws, and see where they land."""
        built = self.build(seed)
        if isinstance(built, _IN_PLACE):
            return None
        y, x = np.indices(size, np.float32)
        longest = max(size)  # the library keeps floats within 0 to 1
        probe = self._run(built, cv2.merge([x / longest, y / longest, np.full_like(x, _INSIDE)]))
        if not built.params:  # `p` left this sample alone
            return None
        if isinstance(built, BaseDistortion):
            maps = built.params["map_x"], built.params["map_y"]
            return _RoughWarp(np.dstack(maps).astype(np.float32))
        # A fitted mapping goes on beyond the frame, where box corners may land.
        inside = np.flatnonzero(abs(probe[..., 2] - _INSIDE) < 1e-4)
        if not inside.size:
            return wb.Warp(cv2.merge([x + 2 * longest, y]))
        picked = np.random.default_rng(0).choice(inside, _PROBES)
        places = cv2.merge([x, y])
        sources = probe.reshape(-1, 3)[picked, :2] * longest
        matrix, _ = cv2.findHomography(places.reshape(-1, 2)[picked], sources)
        if matrix is not None:
            fitted = cv2.perspectiveTransform(places, matrix)
            if abs(fitted.reshape(-1, 2)[picked] - sources).max() <= _WORST_FIT:
                return wb.Warp(fitted)
        raise wb.InputError(
            f"{self.name} moves pixels in a way that labels cannot follow. "
            "Use milder arguments, or another transform."
        )

    def _run(self, built: Any, pixels: wb.Array) -> wb.Array:
        height, width = tools.size_of(pixels)
        try:
            out = built(image=pixels)["image"]
        except Exception as error:
            raise wb.InputError(
                f"{self.name} failed on a {width}x{height} frame: {error}. Check its arguments."
            ) from error
        if tools.size_of(out) == (height, width):
            return out
        if not self.restore_size:
            raise wb.InputError(
                f"{self.name} turned a {width}x{height} frame into {out.shape[1]}x{len(out)}. "
                "A perturbation keeps the size: add `restore_size: true` to stretch it back."
            )
        return cv2.resize(out, (width, height))


def _explain(error: Exception) -> str:
    if not isinstance(error.__cause__, ValidationError):
        return str(error)
    first = error.__cause__.errors()[0]
    return ": ".join([*map(str, first["loc"][:1]), first["msg"]])
