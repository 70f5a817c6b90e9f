"""One sample on its way from the camera to the model."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from washboard.api.camera import Camera
from washboard.api.warp import Warp
from washboard.arrays import Array, Image, Rng


@dataclass(frozen=True, eq=False)
class Scene:
    """A sample's pixels, and what has been done to them."""

    id: str
    image: Image
    seed: int = 0
    label: Any = None
    """In the clean frame; `Task.follow` moves it by `warps`. Without labels, the clean answer."""
    warps: tuple[Warp, ...] = ()
    delta: Array | None = None
    """An unrounded change on top of `image`: HxWx3 float32, where 1 is the full range."""
    measures: Mapping[str, float] = field(default_factory=dict)
    """Figures to record for this sample, such as the effective epsilon."""
    draw: int = 0
    """Which of a name's random streams `rng` gives: a repeat in a chain, or an epoch in training."""
    metadata: Mapping[str, str | float | None] = field(default_factory=dict)
    """The sample's other columns."""
    clip: str | None = None
    """The same for all frames of one clip. None unless the dataset is a sequence."""
    frame: int = 0
    """Its place in the clip, from 0."""
    camera: Camera = field(default_factory=Camera)
    """What the dataset says of its camera, in this frame's pixels."""
    depth: Callable[[], Array] | Literal["road"] | None = None
    """Reads the metres to each pixel of the clean frame. `road` says that it shows a flat road."""

    def __post_init__(self) -> None:
        # One decoded image serves every condition, so nobody may write to it.
        view = self.image.view()
        view.flags.writeable = False
        object.__setattr__(self, "image", view)

    def rng(self, name: str) -> Rng:
        """A fresh generator that depends on the seed, the sample's id and `name` alone."""
        return self._generator(str(self.id), name)

    def clip_rng(self, name: str) -> Rng:
        """Like `rng`, but the same for all frames of a clip, for what stays in place."""
        return self.rng(name) if self.clip is None else self._generator(("clip", self.clip), name)

    def _generator(self, owner: object, name: str) -> Rng:
        stream = f"{name}#{self.draw}" if self.draw else name
        key = hashlib.sha256(repr((self.seed, owner, stream)).encode()).digest()
        return np.random.Generator(np.random.SFC64(int.from_bytes(key)))

    def pixels(self) -> Image:
        """The picture in 8 bits, as a saved file would hold it."""
        if self.delta is None:
            return self.image
        return np.rint(self.image + self.delta * 255).clip(0, 255).astype(np.uint8)

    def showing(self, image: Image, warp: Warp | None = None) -> Self:
        """This scene with new pixels, which `warp` may have moved."""
        warps = self.warps if warp is None else (*self.warps, warp)
        return replace(self, image=image, delta=None, warps=warps)
