"""Semantic segmentation: a class for each pixel."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import PIL.Image

import washboard as wb
from washboard import tools
from washboard_plugins.tasks._classes import ONE_SCORE, NamedOutputs, match_classes, titles
from washboard_plugins.tasks.segmentation import drawing, resizing
from washboard_plugins.tasks.segmentation.mask_keys import MaskKeys
from washboard_plugins.tasks.segmentation.masks import FOREIGN, INVALID, NOTHING, overlap
from washboard_plugins.tasks.segmentation.metrics import MeanIou, PixelAccuracy, counts

if TYPE_CHECKING:
    from torch import Tensor


class Segmentation(wb.Task):
    """A class for each pixel. The model gives (N, C, h, w) scores or (N, h, w) ids, at any size."""

    name = "segmentation"
    default_metrics = (MeanIou, PixelAccuracy)

    dataset: MaskKeys = MaskKeys()
    model: NamedOutputs = NamedOutputs()

    def check(self, *, labelled: bool) -> None:
        if labelled and not self.dataset.names:
            raise wb.InputError("name the dataset's `classes`, in the order of their mask ids.")
        if labelled and not self.dataset.scored.any():
            raise wb.InputError("the dataset's `ignore` leaves no class to score.")
        _ = self._to_dataset

    def parse(self, raw: Any) -> Path | wb.Array:
        if not isinstance(raw, str | PathLike):
            return np.asarray(raw)
        if not Path(raw).is_file():
            raise wb.InputError(f"the label '{raw}' is not a mask file. Use a `masks` dataset.")
        return Path(raw)

    def label(self, parsed: Path | wb.Array, size: wb.Size) -> wb.Array:
        with tools.located(parsed if isinstance(parsed, Path) else "the label"):
            mask = self.dataset.legend.read(parsed)
            if mask.shape != size:
                raise wb.InputError(
                    f"the mask is {mask.shape[1]}x{mask.shape[0]}, but its upright image is "
                    f"{size[1]}x{size[0]}. Save the two at one size."
                )
        return mask

    def move(self, label: wb.Array, warp: wb.Warp) -> wb.Array:
        return warp.mask(label, NOTHING)

    def decode(self, output: Any, views: Sequence[wb.View]) -> list[wb.Array]:
        maps = self._checked(output, len(views))
        return [self._mask(one, view) for one, view in zip(maps, views, strict=True)]

    def record(self, prediction: wb.Array, label: wb.Array) -> wb.Record:
        return overlap(prediction, label)

    def as_label(self, prediction: wb.Array) -> wb.Array:
        return np.maximum(prediction, NOTHING)

    def loss(self, output: Any, labels: Sequence[wb.Array], views: Sequence[wb.View]) -> "Tensor":
        import torch

        pixels = self.pixel_losses(output, labels, views)
        return torch.stack([each.sum() / (ids >= 0).sum().clamp(min=1) for each, ids, _ in pixels])

    def at_stake(self, prediction: wb.Array, label: wb.Array) -> bool:
        return bool(((label != NOTHING) & (prediction != NOTHING)).any())

    def pixel_losses(
        self, output: Any, labels: Sequence[wb.Array], views: Sequence[wb.View]
    ) -> Iterable[tuple["Tensor", "Tensor", "Tensor"]]:
        """For each image's seen part: the cross-entropy, the label and the scores."""
        import torch
        from torch.nn import functional

        def bilinear(maps: "Tensor", size: wb.Size) -> "Tensor":
            return functional.interpolate(maps, size, mode="bilinear")

        if (output := self._checked(output, len(views))).ndim == 3:
            raise wb.InputError(
                "class ids have no loss. Have the model return (N, C, h, w) scores."
            )
        for scores, label, view in zip(output.float().split(1), labels, views, strict=True):
            scores = self._by_dataset_class(resizing.to_frame(scores, view, bilinear))
            seen = label[resizing.seen(view)[1]]
            target = torch.from_numpy(seen.astype(np.int64))[None].to(scores.device)
            losses = functional.cross_entropy(
                scores, target, ignore_index=NOTHING, reduction="none"
            )
            yield losses[0], target[0], scores[0]

    def title(self, index: int) -> str:
        return self._titles[index] if self._titles else f"class {index}"

    def draw(self, picture: wb.Image, scale: float, label: Any, prediction: Any) -> wb.Image:
        mask = label if prediction is None else prediction
        return picture if mask is None else drawing.draw(picture, mask, self.dataset.legend.colours)

    def details(
        self, picture: wb.Image, scale: float, label: wb.Array, prediction: wb.Array
    ) -> Mapping[str, wb.Image]:
        return drawing.details(picture, label, prediction, self.dataset.legend.colours)

    def key(self, label: Any, prediction: Any) -> Mapping[str, Sequence[int]]:
        masks = [mask for mask in (label, prediction) if mask is not None]
        return drawing.key(masks, self.title, self.dataset.legend.colours)

    def caption(self, label: Any, prediction: Any) -> str:
        if label is None or prediction is None:
            return ""
        [score] = MeanIou().per_sample(wb.Records.from_rows(self, [overlap(prediction, label)]))
        return f"mIoU {score:.1f}" if np.isfinite(score) else ""

    def truth(self, records: wb.Records) -> dict[str, wb.Array]:
        pixels = counts(records, "labelled")
        return {self.title(index): pixels[:, index] for index in np.flatnonzero(pixels.any(axis=0))}

    def findings(self, clean: wb.Records) -> list[str]:
        labelled, found = counts(clean, "labelled").sum(0), []
        if unseen := clean["unseen"].sum():
            found.append(
                f"The model's crop hides {unseen / labelled.sum():.1%} of the labelled pixels, "
                "which count as missed."
            )
        if np.count_nonzero(labelled) == 1 < self.dataset.scored.sum():
            found.append(
                f"Only '{self.title(int(labelled.argmax()))}' has labelled pixels. Check that the "
                "dataset's `ignore` does not hold a class's id."
            )
        if 0 < labelled.max() < labelled.sum() and counts(clean, "hits").sum() <= labelled.max():
            found.append(
                f"On clean images the model is no better than calling every pixel "
                f"'{self.title(int(labelled.argmax()))}'. Check the order of the classes, and the "
                "model's color, scale, mean and std."
            )
        return found

    def export(self, folder: Path, labels: Iterable[tuple[str, wb.Size, Any]]) -> dict[str, Any]:
        classes = list(self._titles)
        ignore = 255 if 0 < len(self._titles) < 255 else 65535
        for name, _, mask in labels:
            classes += [self.title(index) for index in range(len(classes), mask.max() + 1)]
            path = (folder / "masks" / name).with_suffix(".png")
            path.parent.mkdir(parents=True, exist_ok=True)
            PIL.Image.fromarray(mask.astype(np.min_scalar_type(ignore))).save(path)  # -1 wraps
        names = self.dataset.names or self.model.classes or classes
        unscored = np.flatnonzero(~self.dataset.scored).tolist()
        keys = {"classes": list(names), "ignore": [*unscored, ignore]}
        return {"type": "masks", "images": "images", "masks": "masks", **keys}

    @cached_property
    def _titles(self) -> list[str]:
        return titles(self.dataset.names or self.model.classes)

    @cached_property
    def _to_dataset(self) -> wb.Array | None:
        """What each of the model's classes counts as. None where they all stand for themselves."""
        names, scored = self.dataset.names, self.dataset.scored
        if not names:
            return None
        to_dataset = np.arange(len(names))
        if self.model.classes:
            to_dataset = match_classes(self.model.classes, names, self.model.class_map)
            if lacking := [names[i] for i in np.flatnonzero(scored) if i not in to_dataset]:
                raise wb.InputError(
                    f"the model has no class for the dataset's {tools.abridge(lacking)}. It has "
                    f"{tools.abridge(self.model.classes, 20)}. Pair them in the model's `class_map`, "
                    "or list them in the dataset's `ignore`."
                )
        to_dataset = np.where((to_dataset >= 0) & scored[to_dataset], to_dataset, FOREIGN)
        same = np.array_equal(to_dataset, np.arange(len(names)))
        return None if same else to_dataset.astype(np.int16)

    def _checked(self, output: Any, images: int) -> Any:
        shape = tuple(np.shape(output := self.model.scores(output, 4)))
        if len(shape) not in (3, 4) or shape[0] != images:
            raise wb.InputError(
                f"the model's output for {images} images has shape {shape}. It must be "
                "(N, C, h, w) scores or (N, h, w) ids; `postprocess` can reshape it."
            )
        if len(shape) == 3 or shape[1] == 1:
            return output.reshape(images, *shape[-2:])
        self.model.check_count(shape[1], self._counts())
        return output

    def _counts(self) -> range:
        """How many outputs fit the dataset: an ignored class at the end needs none."""
        scored = np.flatnonzero(self.dataset.scored)
        return range(scored[-1] + 1, len(self.dataset.names) + 1) if len(scored) else range(0)

    def _mask(self, maps: wb.Array, view: wb.View) -> wb.Array:
        mask = np.full(view.frame, NOTHING, np.int16)
        if not np.isfinite([maps.min(), maps.max()]).all():
            return np.full_like(mask, INVALID)
        if maps.ndim == 3:
            ids = resizing.best_class(maps.astype(np.float32, copy=False), view)
        else:
            ids = resizing.to_frame(self._ids(maps), view, resizing.nearest)
        mask[resizing.seen(view)[1]] = ids if self._to_dataset is None else self._to_dataset[ids]
        return mask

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

    def _by_dataset_class(self, scores: "Tensor") -> "Tensor":
        """Scores whose softmax is each dataset class's probability, and last that of any other."""
        import torch

        if self._to_dataset is None:
            return scores
        targets = self._to_dataset[: scores.shape[1]]
        groups = [np.flatnonzero(targets == i) for i in (*range(len(self.dataset.names)), FOREIGN)]
        return torch.stack([scores[:, group].logsumexp(1) for group in groups], 1)
