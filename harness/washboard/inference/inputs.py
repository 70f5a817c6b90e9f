"""From scenes to the arguments that a network is called with."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

from washboard.api.model import Model, Network
from washboard.api.options import completed
from washboard.api.preprocess import Preprocessing
from washboard.api.scene import Scene
from washboard.api.view import View
from washboard.arrays import Array, Image
from washboard.errors import InputError
from washboard.inference.pixels import Pixels
from washboard.tools.images import size_of
from washboard.tools.messages import suggest

if TYPE_CHECKING:
    from torch import Tensor

_ROUNDING = 0.5  # grey levels by which two resizers with the same filter differ on average, at most


@dataclass(frozen=True)
class Input:
    """A scene resized for the model, which is far smaller to queue than the frame."""

    view: View
    image: Image
    change: Array | None
    """What the scene's unrounded change adds to the CHW input."""
    arguments: Mapping[str, Array] = field(default_factory=dict)
    """The model's further arguments, without a batch axis."""
    processed: Array | None = None
    """The CHW input that the library's own processor made, which then stands for `image`."""
    earlier: tuple["Input", ...] = ()
    """The frames before it in its clip, oldest first, as far as `history` reaches."""


class Intake:
    """Prepares each scene for one model, and joins the results into batches."""

    def __init__(self, model: Model, network: Network):
        self._model, self._processor = model, network.processor
        self._whole_frames = model.input in ("pil", "uint8")
        given = model.model_fields_set & set(Preprocessing.model_fields)
        keys = Pixels(**{name: getattr(model, name) for name in given})
        self.keys = keys if self._whole_frames else completed(keys, network.preprocessing)

    def prepare(self, scene: Scene, earlier: tuple[Input, ...]) -> Input:
        view = self.keys.view(size_of(scene.image))
        arguments = {name: _number(scene, column) for name, column in self._model.inputs.items()}
        processed = None
        if self._processor and not self._whole_frames:
            processed, own_view, own_arguments = self._processor(view.cut(scene.image))
            view = replace(own_view, frame=view.frame, corner=view.corner)
            arguments |= own_arguments
        if earlier and earlier[-1].view.size != view.size:
            raise InputError(
                "the frames of its clip differ in size, so `history` cannot stack them. Give the "
                "model's `height` and `width`, or tell the clips apart with `group_column`."
            )
        image = view.image(scene.image, self.keys.letterbox or 0)
        prepared = Input(view, image, None, arguments, processed, earlier)
        return prepared if scene.delta is None else self.changed(prepared, scene.delta)

    def changed(self, item: Input, delta: Array) -> Input:
        """Return the input with an HxWx3 change added in the camera's frame."""
        if self._whole_frames:
            return replace(item, image=Scene("", item.image, delta=delta).pixels())
        change = self._change(item, delta)
        return replace(item, change=change if item.change is None else item.change + change)

    def batch(self, inputs: Sequence[Input]) -> Any:
        """Return the network's first argument, which it is free to overwrite."""
        if not self._whole_frames:
            return np.ascontiguousarray(self._laid_out(self._planes(inputs), np))
        frames = [[self._frame(frame.image) for frame in self._window(item)] for item in inputs]
        return frames if self._model.history else [frame for [frame] in frames]

    def differentiable_batch(self, inputs: Sequence[Input], deltas: Any) -> "Tensor":
        """Return the batch with a change added to each input, but not to the frames before it."""
        import torch

        if isinstance(deltas, torch.Tensor) and all(item is inputs[0] for item in inputs):
            inputs, changes = inputs[:1], self._change(inputs[0], deltas)
        else:
            changes = torch.stack(list(map(self._change, inputs, deltas)))
        planes = torch.from_numpy(self._planes(inputs)).to(changes.device)
        if self._model.history:
            # A clip's first frame fills its whole window, and so does the change to it.
            reached = [[frame is item for frame in self._window(item)] for item in inputs]
            changes = changes[:, None] * changes.new_tensor(reached)[..., None, None, None]
        return self._laid_out(planes + changes, torch).contiguous()

    def arguments(self, inputs: Sequence[Input]) -> dict[str, Array]:
        names = inputs[0].arguments
        return {name: np.stack([item.arguments[name] for item in inputs]) for name in names}

    def _window(self, item: Input) -> list[Input]:
        frames = [*item.earlier, item]
        return [frames[0]] * ((self._model.history or 1) - len(frames)) + frames

    def _frame(self, image: Image) -> Any:
        pixels = self.keys.recoloured(image)
        return PIL.Image.fromarray(pixels) if self._model.input == "pil" else pixels.copy()

    def _planes(self, inputs: Sequence[Input]) -> Array:
        """Return every frame of every input's window, as one NCHW or NTCHW array."""
        frames = [frame for item in inputs for frame in self._window(item)]
        processed = [frame.processed for frame in frames if frame.processed is not None]
        if len(processed) == len(frames):
            batch = np.stack(processed, dtype=np.float32)
        else:
            batch = self.keys.batch([frame.image for frame in frames])
        for planes, frame in zip(batch, frames, strict=True):
            if frame.change is not None:
                planes += frame.change
        return batch.reshape(len(inputs), -1, *batch.shape[1:]) if self._model.history else batch

    def _laid_out(self, planes: Any, library: Any) -> Any:
        return library.moveaxis(planes, -3, -1) if self.keys.layout == "nhwc" else planes

    def _change(self, item: Input, delta: Any) -> Any:
        """Return what a change in the frame adds to the CHW input, for NumPy and torch alike."""
        if item.processed is not None:
            self._check_translation(item, item.processed)
        return self.keys.change(delta, item.view)

    def _check_translation(self, item: Input, processed: Array) -> None:
        [translated] = self.keys.batch([item.image])
        gap = math.inf
        if translated.shape == processed.shape:
            grey_level = np.abs(self.keys.colour).sum(axis=1).mean() / 255
            gap = np.abs(translated - processed)[:, *item.view.filled].mean() / grey_level
        if not gap <= _ROUNDING:
            raise InputError(
                "gradients and attacks cannot follow this model's image processor, which does more "
                f"than resize, crop and normalise: they would miss its input by {gap:.1f} grey "
                "levels. Remove the attacks, or load the network under `type: torch`."
            )


def _number(scene: Scene, column: str) -> Array:
    if column not in scene.metadata:
        hint = suggest(column, scene.metadata) if scene.metadata else "Give it `metadata`."
        raise InputError(f"`inputs` names the column '{column}', which the dataset lacks. {hint}")
    value: Any = scene.metadata[column]
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not math.isfinite(number):
        found = "is empty" if value in (None, "") else f"holds {value!r}"
        raise InputError(f"its column '{column}' {found}, but `inputs` needs a number. Give one.")
    return np.array(number, np.float32)
