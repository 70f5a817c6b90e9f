"""What a detector may return. Boxes are x1, y1, x2, y2 in the pixels of the model's input.

- A list with a dict for each image, as torchvision gives: `boxes` (K, 4), `scores` (K,) and
  `labels` (K,), which index the model's `classes`.
- One dict of those three, batched: (N, K, 4), (N, K) and (N, K). A row whose score is 0 or whose
  label is negative is padding.
- A `RawOutput`, from a model that has a training loss of its own.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.tasks.detection.boxes import Detections, Objects, has_shapes, sides

if TYPE_CHECKING:
    from torch import Tensor

KEYS = ("boxes", "scores", "labels")
_CONTRACT = (
    "A detector returns, for each image, a dict of `boxes` (K, 4), `scores` (K,) and `labels` "
    "(K,). Name a `postprocess` function that makes these; for a YOLO export use `type: yolo_onnx`."
)


@runtime_checkable
class RawOutput(Protocol):
    """A batch's output before decoding, so that only what is wanted gets computed."""

    def detections(self) -> Sequence[Mapping[str, wb.Array]]:
        """The dict for each image."""

    def loss(self, targets: Sequence[Objects]) -> "Tensor":
        """Each image's training loss, (N,). Targets are in the model's pixels and classes."""


def per_image(output: Any, count: int) -> Sequence[Mapping[str, Any]]:
    """Any of those forms as a dict for each of `count` images."""
    if isinstance(output, RawOutput):
        output = output.detections()
    elif _has_keys(output):
        if count == 1 and _is_flat(output):
            return [output]
        lengths = {len(output[key]) for key in KEYS}
        if _is_flat(output) or lengths != {count}:
            raise wb.InputError(f"the model's arrays do not hold {count} images. {_CONTRACT}")
        shapes = {"masks": None} if has_shapes(output) else {}
        output = [_unpadded({key: output[key][i] for key in KEYS}) | shapes for i in range(count)]
    if not isinstance(output, list | tuple) or not all(map(_has_keys, output)):
        raise wb.InputError(f"the model returned {_described(output)}. {_CONTRACT}")
    if len(output) != count:
        raise wb.InputError(f"the model gave {len(output)} results for {count} images. {_CONTRACT}")
    return output


def as_detections(found: Mapping[str, Any]) -> Detections:
    """One image's dict, checked. With a number that is not finite, it has found nothing."""
    if np.asarray(found["labels"]).dtype.kind == "U":
        raise wb.InputError("the model's labels are names. Give indices into its `classes`.")
    boxes, scores, labels = (np.asarray(found[key], np.float64) for key in KEYS)
    boxes = boxes if boxes.size else boxes.reshape(0, 4)
    if scores.ndim != 1 or labels.shape != scores.shape or boxes.shape != (len(scores), 4):
        raise wb.InputError(
            f"the model's boxes, scores and labels have the shapes {boxes.shape}, {scores.shape} "
            f"and {labels.shape}. {_CONTRACT}"
        )
    if not all(np.isfinite(part).all() for part in (boxes, scores, labels)):
        return Detections(boxes[:0], scores[:0], np.zeros(0, int), invalid=True)
    if (labels % 1).any() or (labels < 0).any():
        raise wb.InputError(
            "the model's labels must be whole numbers from 0. Are scores and labels swapped?"
        )
    # An untrained or attacked model may turn a few boxes inside out; a wrong format turns many.
    if (sides(boxes) < 0).any(axis=1).sum() > max(2, len(boxes) / 2):
        raise wb.InputError(
            "most of the model's boxes end before they begin. Give x1, y1, x2, y2, not a width "
            "and a height; a `postprocess` function can convert them."
        )
    return Detections(boxes, scores, labels.astype(int), shapes=has_shapes(found))


def _has_keys(value: Any) -> bool:
    return isinstance(value, Mapping) and all(key in value for key in KEYS)


def _is_flat(output: Mapping[str, Any]) -> bool:
    return not any(np.ndim(scores) for scores in output["scores"][:1])


def _unpadded(found: dict[str, Any]) -> dict[str, Any]:
    shapes = {getattr(part, "shape", ())[:1] for part in found.values()}
    if len(shapes) > 1 or shapes == {()}:
        return found  # plain lists need no padding, and unequal shapes are reported later
    real = (found["scores"] != 0) & ~(found["labels"] < 0)
    return {key: part[real] for key, part in found.items()}


def _described(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"a dict of {tools.abridge(value)}"
    if isinstance(value, list | tuple) and value:
        return f"a list that starts with {_described(value[0])}"
    shape = getattr(value, "shape", None)
    return f"a {type(value).__name__}" if shape is None else f"an array of shape {tuple(shape)}"
