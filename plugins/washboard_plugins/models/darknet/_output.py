"""What the [yolo] layers see, and the boxes that it stands for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.models._suppression import Suppression, not_finite
from washboard_plugins.models.darknet._loss import head_loss
from washboard_plugins.models.darknet._sections import Yolo
from washboard_plugins.tasks.detection.boxes import Objects

_LARGEST_LOG_SIZE = 12  # keeps a wild size, and its area, finite


@dataclass(frozen=True, eq=False)
class Head:
    """One [yolo] layer's input. A cell is one anchor at one place of the grid."""

    logits: Tensor
    """(N, cells, 5 + classes): x, y, width, height, object, classes. By row, column, anchor."""
    section: Yolo
    grid: wb.Size
    size: wb.Size
    """The network's input."""

    @classmethod
    def of(cls, features: Tensor, section: Yolo, size: wb.Size) -> Self:
        count, _, rows, columns = features.shape
        # A lower `precision` is for the layers alone: in bfloat16 a corner could be 2 pixels off.
        logits = features.float().permute(0, 2, 3, 1).reshape(count, -1, 5 + section.classes)
        return cls(logits, section, (rows, columns), size)

    @property
    def stride(self) -> wb.Array:
        """Pixels per step of the grid, as x, y."""
        return np.divide(self.size, self.grid)[::-1].copy()

    def cells(self) -> Tensor:
        return torch.arange(self.logits.shape[1], device=self.logits.device)

    def priors(self, cells: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's column and row, and its anchor's width and height."""
        anchors = self.logits.new_tensor(self.section.anchors).view(-1, 2)[self.section.own_anchors]
        place, columns = cells // len(anchors), self.grid[1]
        return torch.stack([place % columns, place // columns], -1), anchors[cells % len(anchors)]

    def offsets(self, logits: Tensor) -> Tensor:
        """Where in its step of the grid each centre lies."""
        return (logits[..., :2].sigmoid() - 0.5) * self.section.scale_x_y + 0.5

    def boxes(self, logits: Tensor, cells: Tensor) -> Tensor:
        """The corners, in input pixels, that these cells' logits stand for."""
        places, anchors = self.priors(cells)
        centres = (places + self.offsets(logits)) * logits.new_tensor(self.stride)
        half = logits[..., 2:4].clamp(max=_LARGEST_LOG_SIZE).exp() * anchors / 2
        return torch.cat([centres - half, centres + half], -1)


@dataclass(frozen=True, eq=False)
class Output:
    """The detection task's `RawOutput`."""

    heads: list[Head]
    suppression: Suppression

    def loss(self, targets: Sequence[Objects]) -> Tensor:
        return torch.stack([head_loss(head, targets) for head in self.heads]).sum(0)

    @torch.no_grad()
    def detections(self) -> list[dict[str, wb.Array]]:
        candidates = zip(*map(self._candidates, self.heads), strict=True)
        images, boxes, scores = (torch.cat(parts).cpu().numpy() for parts in candidates)
        totals = torch.stack([head.logits.sum((1, 2)) for head in self.heads]).sum(0)
        found = []
        for index, is_finite in enumerate(totals.isfinite().tolist()):
            own = images == index
            found.append(
                self.suppression.detect(boxes[own], scores[own]) if is_finite else not_finite()
            )
        return found

    def _candidates(self, head: Head) -> tuple[Tensor, Tensor, Tensor]:
        # No class scores above its cell's objectness, so the other cells are never decoded.
        objectness = head.logits[..., 4].sigmoid()
        images, cells = (objectness > self.suppression.confidence).nonzero(as_tuple=True)
        logits = head.logits[images, cells]
        scores = objectness[images, cells, None] * logits[:, 5:].sigmoid()
        return images, head.boxes(logits, cells), scores
