"""Turns a segmenter's output into masks of the dataset's classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from pydantic import Field

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import ONE_SCORE, NamedOutputs, match_classes
from washboard_plugins.tasks.segmentation import resizing
from washboard_plugins.tasks.segmentation.mask_keys import MaskKeys
from washboard_plugins.tasks.segmentation.masks import FOREIGN, INVALID, NOTHING

if TYPE_CHECKING:
    from torch import Tensor


class ModelKeys(NamedOutputs):
    output_layout: Literal["nchw", "nhwc"] | None = Field(
        None, description="Where the classes are in its scores: Keras puts them last, in nhwc."
    )


@dataclass(frozen=True)
class Outputs:
    dataset: MaskKeys
    model: ModelKeys

    @cached_property
    def to_dataset(self) -> wb.Array | None:
        """What each of the model's classes counts as. None where they all stand for themselves."""
        names, scored = self.dataset.names, self.dataset.scored
        if not names:
            return None
        matches = np.arange(len(names))
        if self.model.classes:
            matches = match_classes(self.model.classes, names, self.model.class_map)
            lacking = [names[index] for index in np.flatnonzero(scored) if index not in matches]
            if lacking:
                raise wb.InputError(
                    f"the model has no class for the dataset's {tools.abridge(lacking)}. It has "
                    f"{tools.abridge(self.model.classes, 20)}. Pair them in the model's `class_map`, "
                    "or list them in the dataset's `ignore`."
                )
        matches = np.where((matches >= 0) & scored[matches], matches, FOREIGN)
        same = np.array_equal(matches, np.arange(len(names)))
        return None if same else matches.astype(np.int16)

    def checked(self, output: Any, views: Sequence[wb.View]) -> Any:
        """The batch's array or tensor, as (N, C, h, w) scores or (N, h, w) ids."""
        if getattr(output, "ndim", 0) == 4:
            if self.model.output_layout == "nhwc":
                output = output.swapaxes(1, 3).swapaxes(2, 3)
            elif self.model.output_layout is None:
                self._refuse_classes_last(tuple(output.shape), views[0].size)
        output = self.model.scores(output, 4)
        shape = tuple(np.shape(output))
        if len(shape) not in (3, 4) or shape[0] != len(views):
            raise wb.InputError(
                f"the model's output for {len(views)} images has shape {shape}. It must be "
                "(N, C, h, w) scores or (N, h, w) ids; `postprocess` can reshape it."
            )
        if len(shape) == 3 or shape[1] == 1:
            return output.reshape(len(views), *shape[-2:])
        self.model.check_count(shape[1], self._counts)
        return output

    def mask(self, maps: wb.Array, view: wb.View) -> wb.Array:
        """One image's scores or ids, as a mask of the camera's frame."""
        mask = np.full(view.frame, NOTHING, np.int16)
        if not np.isfinite([maps.min(), maps.max()]).all():
            return np.full_like(mask, INVALID)
        if maps.ndim == 3:
            ids = resizing.best_class(maps.astype(np.float32, copy=False), view)
        else:
            ids = resizing.to_frame(self._ids(maps), view, resizing.nearest)
        mask[resizing.seen(view)[1]] = ids if self.to_dataset is None else self.to_dataset[ids]
        return mask

    def by_dataset_class(self, scores: "Tensor") -> "Tensor":
        """Scores whose softmax is each dataset class's probability, and last that of any other."""
        import torch

        if self.to_dataset is None:
            return scores
        targets = self.to_dataset[: scores.shape[1]]
        classes = (*range(len(self.dataset.names)), FOREIGN)
        groups = [np.flatnonzero(targets == index) for index in classes]
        return torch.stack([scores[:, group].logsumexp(1) for group in groups], 1)

    @cached_property
    def _counts(self) -> range:
        """How many outputs fit the dataset: an ignored class at the end needs none."""
        scored = np.flatnonzero(self.dataset.scored)
        return range(scored[-1] + 1, len(self.dataset.names) + 1) if len(scored) else range(0)

    def _refuse_classes_last(self, shape: tuple[int, ...], input_size: wb.Size) -> None:
        """Refuse scores that look like (N, h, w, C), by the count of classes or else by proportions."""
        _, first, middle, last = shape
        counts = {1, *([len(self.model.classes)] if self.model.classes else self._counts)}
        as_last, as_first = _skew((first, middle), input_size), _skew((middle, last), input_size)
        if len(counts) > 1 and (first in counts) != (last in counts):
            is_last = last in counts and as_last <= as_first
        else:
            is_width = last in input_size and (first, middle) != input_size
            is_last = as_last < as_first and not is_width
        if is_last:
            raise wb.InputError(
                f"the model's scores have shape {shape}, which looks like (N, h, w, C), with the "
                "channels last. Give the model `output_layout: nhwc`, or `nchw` if they come first."
            )

    def _ids(self, ids: wb.Array) -> wb.Array:
        if ids.dtype.kind == "f" and (ids != np.rint(ids)).any():
            raise wb.InputError(
                "the model gives one score per pixel, which is not a class id. " + ONE_SCORE
            )
        count = len(self.model.classes or self.dataset.names) or np.iinfo(np.int16).max
        if ids.min() < 0 or ids.max() >= count:
            raise wb.InputError(
                f"the model gives the ids {ids.min()} to {ids.max()}, but the classes run from 0 "
                f"to {count - 1}. Name all of the model's `classes`."
            )
        return ids.astype(np.int16)


def _skew(size: wb.Size, other: wb.Size) -> float:
    """How far two sizes are from having the same proportions."""
    return abs(np.log(size[0] * other[1] / (size[1] * other[0])))
