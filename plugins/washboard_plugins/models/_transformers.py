"""transformers' image processors as preprocessing keys, and its outputs as the tasks take them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import PIL.Image
import torch
from torch import Tensor, nn
from torchvision.ops import box_convert
from transformers.utils import logging

import washboard as wb
from washboard import tools
from washboard_plugins.models._published import FILTERS
from washboard_plugins.tasks.detection.boxes import Objects

_WHOLE_IMAGE_FROM = 384  # ConvNeXt's processor crops only below this size


@contextmanager
def quietly() -> Iterator[None]:
    """Without its report on loading: what matters in it is raised as an error."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def preprocessing(processor: Any) -> dict[str, Any]:
    own = processor.to_dict()
    keys: dict[str, Any] = {"scale": own["rescale_factor"] if own.get("do_rescale") else 1}
    if own.get("do_normalize"):
        keys |= {"mean": own["image_mean"], "std": own["image_std"]}
    if own.get("do_flip_channel_order"):
        keys["color"] = "bgr"
    if not own.get("do_resize"):
        return keys
    keys["interpolation"] = FILTERS[
        "bicubic" if own.get("resample") in (3, "bicubic") else "bilinear"
    ]
    size, crop = own["size"], own.get("crop_size") if own.get("do_center_crop") else None
    side = size.get("shortest_edge")
    if side and own.get("crop_pct"):
        keys |= {"height": side, "width": side}
        keys["shorter_side"] = int(side / own["crop_pct"]) if side < _WHOLE_IMAGE_FROM else None
    elif side:
        keys |= {"shorter_side": side, "longer_side": size.get("longest_edge")}
    elif crop:
        keys["stretch"] = (size.get("height"), size.get("width"))
    else:
        keys |= {"height": size.get("height"), "width": size.get("width")}
    return keys | ({"height": crop["height"], "width": crop["width"]} if crop else {})


def agree(processor: Any, keys: dict[str, Any]) -> bool:
    """Whether `keys` do what the processor does. There are too many kinds to take that on trust."""
    blobs = np.random.default_rng(0).integers(0, 256, (9, 12, 3), np.uint8)
    probe = cv2.resize(blobs, (640, 480), interpolation=cv2.INTER_CUBIC)
    theirs = processor(PIL.Image.fromarray(probe), return_tensors="pt")["pixel_values"][0].numpy()
    steps = wb.Preprocessing(**keys)
    [ours] = steps.batch([steps.view(tools.size_of(probe)).image(probe)])
    if theirs.ndim != 3 or not np.allclose(ours.shape, theirs.shape, rtol=0.02):
        return False  # a little is allowed, for those that round to a multiple of their patch
    ours = np.stack([cv2.resize(plane, theirs.shape[:0:-1]) for plane in ours])
    return bool(np.abs(ours - theirs).mean() < 0.04 * theirs.std())


class Logits(nn.Module):
    def __init__(self, model: nn.Module):
        super().__init__()
        self.model = model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(pixel_values=pixels).logits


class Detector(nn.Module):
    def __init__(self, model: nn.Module, processor: Any):
        super().__init__()
        self.model, self.processor = model, processor

    def forward(self, pixels: Tensor) -> "_Pending":
        return _Pending(self, pixels)


@dataclass(frozen=True)
class _Pending:
    """A batch that has yet to run, because these models take their labels with their input."""

    detector: Detector
    pixels: Tensor

    @torch.no_grad()
    def detections(self) -> list[dict[str, wb.Array]]:
        output = self.detector.model(pixel_values=self.pixels)
        sizes = [tuple(self.pixels.shape[2:])] * len(self.pixels)
        found = self.detector.processor.post_process_object_detection(output, 0.0, sizes)
        return [{name: part.cpu().numpy() for name, part in one.items()} for one in found]

    def loss(self, targets: Sequence[Objects]) -> Tensor:
        return torch.stack(list(map(self._loss, self.pixels.split(1), targets)))

    def _loss(self, pixels: Tensor, target: Objects) -> Tensor:
        objects = target[~target.ignored]
        height, width = pixels.shape[2:]
        boxes = pixels.new_tensor(objects.boxes / [width, height, width, height])
        label = {
            "boxes": box_convert(boxes, "xyxy", "cxcywh"),
            "class_labels": pixels.new_tensor(objects.classes, dtype=torch.int64),
        }
        return self.detector.model(pixel_values=pixels, labels=[label]).loss
