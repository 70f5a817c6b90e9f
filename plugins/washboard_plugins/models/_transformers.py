"""transformers' models as modules that the tasks can read. This module imports torch."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import huggingface_hub.utils
import torch
from torch import Tensor, nn
from torchvision.ops import box_convert
from transformers.utils import logging

import washboard as wb
from washboard_plugins.tasks.detection.boxes import Objects

_ONE_AT_A_TIME = threading.RLock()


@contextmanager
def quietly() -> Iterator[None]:
    """Hide its report on loading, since what matters in it is raised as an error."""
    with _ONE_AT_A_TIME, ExitStack() as undo:
        undo.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if logging.is_progress_bar_enabled():
            if huggingface_hub.utils.are_progress_bars_disabled():  # its switch sets these too
                undo.callback(huggingface_hub.utils.disable_progress_bars)
            undo.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield


def _output(model: Any, pixels: Tensor, mask: Tensor | None, **arguments: Any) -> Any:
    if mask is not None:
        arguments["pixel_mask"] = mask.long()
    return model(pixel_values=pixels.to(model.dtype), return_dict=True, **arguments)


class Logits(nn.Module):
    def __init__(self, model: nn.Module):
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor, pixel_mask: Tensor | None = None) -> Tensor:
        return _output(self.model, pixels, pixel_mask).logits


class Detector(nn.Module):
    def __init__(self, model: nn.Module, processor: Any):
        super().__init__()
        self.model, self.processor = model, processor

    def forward(self, pixels: Tensor, pixel_mask: Tensor | None = None) -> "_Batch":
        # With gradients on, only the loss is wanted, and that takes the labels with the input.
        found = None if torch.is_grad_enabled() else self.detect(pixels, pixel_mask)
        return _Batch(self, pixels, pixel_mask, found)

    @torch.no_grad()
    def detect(self, pixels: Tensor, mask: Tensor | None) -> list[dict[str, wb.Array]]:
        output = _output(self.model, pixels, mask)
        output.logits, output.pred_boxes = output.logits.float(), output.pred_boxes.float()
        images = self.processor.post_process_object_detection(output, 0.0, _filled(pixels, mask))
        return [{name: part.cpu().numpy() for name, part in found.items()} for found in images]


class DetectorNetwork(wb.TorchNetwork):
    def quicker(self, batch: Tensor, /, **inputs: Tensor) -> None:
        """Try no other layout, since the trial cannot compare what a `Detector` returns."""


@dataclass(frozen=True)
class _Batch:
    """The detection task's `RawOutput`."""

    detector: Detector
    pixels: Tensor
    mask: Tensor | None
    found: list[dict[str, wb.Array]] | None

    def detections(self) -> list[dict[str, wb.Array]]:
        return self.found or self.detector.detect(self.pixels, self.mask)

    def loss(self, targets: Sequence[Objects]) -> Tensor:
        return torch.stack([self._loss(index, target) for index, target in enumerate(targets)])

    def _loss(self, index: int, target: Objects) -> Tensor:
        pixels = self.pixels[index : index + 1]
        mask = None if self.mask is None else self.mask[index : index + 1]
        [(height, width)] = _filled(pixels, mask)
        objects = target[~target.ignored]
        boxes = pixels.new_tensor(objects.boxes / [width, height, width, height])
        label = {
            "boxes": box_convert(boxes, "xyxy", "cxcywh"),
            "class_labels": pixels.new_tensor(objects.classes, dtype=torch.int64),
        }
        return _output(self.detector.model, pixels, mask, labels=[label]).loss


def _filled(pixels: Tensor, mask: Tensor | None) -> list[wb.Size]:
    """Return the size of each image without its padding, of which its boxes are shares."""
    if mask is None:
        return [(pixels.shape[2], pixels.shape[3])] * len(pixels)
    return [(int(plane[:, 0].sum()), int(plane[0].sum())) for plane in mask]
