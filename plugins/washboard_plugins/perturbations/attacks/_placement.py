"""How a printed patch appears in a frame. Learning and scoring share this one definition."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

import washboard as wb

_MOST_TILT = math.radians(20)
_LIGHT = (0.7, 1.1)
_COLOUR_CAST = (0.95, 1.05)


@dataclass(frozen=True)
class Placement:
    area: tuple[slice, slice]
    """The part of the frame that holds the tilted patch."""
    centre: wb.Array
    """As x, y in that part."""
    side: float
    tilt: float
    light: wb.Array
    """A factor for each channel."""

    @classmethod
    def drawn(cls, view: wb.View, share: float, rng: wb.Rng) -> Self:
        """Return a random placement, as far inside what the model sees as the patch's size allows."""
        side, tilt = math.sqrt(share * math.prod(view.frame)), rng.uniform(-_MOST_TILT, _MOST_TILT)
        reach = side * (math.cos(tilt) + abs(math.sin(tilt))) / 2
        corner = np.array(view.corner[::-1])
        first, last = view.to_frame(np.array([(0, 0), view.size[::-1]])).clip(
            corner, corner + view.window[::-1]
        )
        play = (last - first - 2 * reach).clip(min=0)
        centre = (first + last) / 2 + play * rng.uniform(-0.5, 0.5, 2)
        left, top = np.floor(centre - reach).clip(min=0).astype(int)
        right, bottom = np.ceil(centre + reach).clip(max=view.frame[::-1]).astype(int)
        light = rng.uniform(*_LIGHT) * rng.uniform(*_COLOUR_CAST, 3)
        return cls(np.s_[top:bottom, left:right], centre - (left, top), side, tilt, light)

    def over(self, patch: Tensor, background: Tensor) -> Tensor:
        """Return `area` of the frame with the patch on it. All three are HxWx3, from 0 to 1."""
        planes = patch.permute(2, 0, 1)[None]
        if self.side < max(patch.shape[:2]):  # a distant patch blurs, and does not flicker
            size = max(round(self.side), 1)
            planes = functional.interpolate(planes, (size, size), mode="bilinear", antialias=True)
        height, width, _ = background.shape
        x = torch.arange(width, device=patch.device)[None] + 0.5 - self.centre[0]
        y = torch.arange(height, device=patch.device)[:, None] + 0.5 - self.centre[1]
        cos, sin = math.cos(self.tilt), math.sin(self.tilt)
        points = torch.stack([cos * x + sin * y, cos * y - sin * x], -1)
        sampled = functional.grid_sample(
            planes, points[None] * 2 / self.side, padding_mode="border", align_corners=False
        )
        lit = (sampled[0].permute(1, 2, 0) * patch.new_tensor(self.light)).clamp(max=1)
        cover = (self.side / 2 + 0.5 - points.abs()).clamp(0, min(self.side, 1)).prod(-1, True)
        return background.lerp(lit, cover)

    def shown(self, patch: wb.Image, frame: wb.Image) -> wb.Image:
        """Return a copy of an 8-bit frame with the patch on it."""
        covered = self.over(torch.tensor(patch) / 255, torch.tensor(frame[self.area]) / 255)
        result = frame.copy()
        result[self.area] = (covered * 255).round().byte().numpy()
        return result
