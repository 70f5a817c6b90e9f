"""A small signature of what a condition does to the pixels, to notice when that changes."""

import hashlib
from collections.abc import Mapping
from functools import cache

import numpy as np
from pydantic import BaseModel

from washboard.api.scene import Scene
from washboard.arrays import Array, Image

CARD = "card"
CLIP_CARD = "card in a clip"
_CARD_SIDE = 224
_BUCKETS = 32
_ROUNDING = 1.5  # grey levels, as a root mean square
_UNROUNDED_GAIN = 16  # a float change is not rounded, so far smaller differences in it are real


class ConditionPrint(BaseModel):
    """What must match for two runs to have had the same condition."""

    options: dict[str, str | None]
    """A hash of its strength and of each option, defaults included."""
    pixels: dict[str, list[float]]
    """Its sketch on the test card, and on any sample that it was taken on, by that one's key."""

    @property
    def holds_still(self) -> bool:
        """Whether this run's frames share their random draws with the rest of their clip."""
        return CLIP_CARD in self.pixels and self.pixels[CLIP_CARD] != self.pixels.get(CARD)

    def difference(self, other: "ConditionPrint") -> str | None:
        """An option that only one has is no difference, since a plugin may have gained it."""
        for name in self.options.keys() & other.options.keys():
            if self.options[name] is None or self.options[name] != other.options[name]:
                return f"has another `{name}`"
        gap = _largest_gap(self.pixels, other.pixels)
        if gap > _ROUNDING:
            return f"gives other pixels, by about {gap:.0f} grey levels"
        return None


def sketch(scene: Scene) -> list[float]:
    """A count sketch: the distance between two estimates the RMS difference of their pictures."""
    values = scene.image.ravel().astype(np.float32)
    if scene.delta is not None:
        values += scene.delta.ravel() * (255 * _UNROUNDED_GAIN)
    values *= _signs(len(values))
    sums = [part.sum(dtype=np.float64) for part in np.array_split(values, _BUCKETS)]
    return (np.array(sums) / np.sqrt(len(values))).round(2).tolist()


@cache
def card() -> Image:
    """Ramps, flat patches and grain, made in whole numbers so that it is the same everywhere."""
    y, x = np.indices((_CARD_SIDE, _CARD_SIDE))
    ramps = np.dstack([x, y, (x + y) // 2])
    patches = _bytes("patches", 7 * 7 * 3).reshape(7, 7, 3)[y // 32, x // 32]
    grain = _bytes("grain", ramps.size).reshape(ramps.shape) // 8
    return ((ramps + patches) // 2 + grain).clip(0, 255).astype(np.uint8)


def _largest_gap(ours: Mapping[str, list[float]], theirs: Mapping[str, list[float]]) -> float:
    gaps = (np.subtract(ours[key], theirs[key]) for key in ours.keys() & theirs.keys())
    return max((float(np.linalg.norm(gap)) for gap in gaps), default=0)


def _signs(count: int) -> Array:
    return np.resize(_sign_pattern(), count)


@cache
def _sign_pattern() -> Array:
    return np.where(_bytes("signs", _CARD_SIDE**2 * 3) % 2, 1, -1).astype(np.int8)


def _bytes(name: str, count: int) -> Array:
    """Random bytes that no library's new version can change."""
    return np.frombuffer(hashlib.shake_128(name.encode()).digest(count), np.uint8)
