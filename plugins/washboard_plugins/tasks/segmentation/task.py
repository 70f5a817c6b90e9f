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
from washboard_plugins.tasks._classes import titles
from washboard_plugins.tasks.segmentation import drawing, resizing
from washboard_plugins.tasks.segmentation.mask_keys import MaskKeys
from washboard_plugins.tasks.segmentation.mask_sources import MaskSource
from washboard_plugins.tasks.segmentation.masks import NOTHING, overlap
from washboard_plugins.tasks.segmentation.metrics import MeanIou, PixelAccuracy, counts
from washboard_plugins.tasks.segmentation.outputs import ModelKeys, Outputs

if TYPE_CHECKING:
    from torch import Tensor


class Segmentation(wb.Task):
    """A class for each pixel. The model gives (N, C, h, w) scores or (N, h, w) ids, at any size."""

    name = "segmentation"
    default_metrics = (MeanIou, PixelAccuracy)

    dataset: MaskKeys = MaskKeys()
    model: ModelKeys = ModelKeys()

    def check(self, *, labelled: bool) -> None:
        if labelled and not self.dataset.names:
            raise wb.InputError("name the dataset's `classes`, in the order of their mask ids.")
        if labelled and not self.dataset.scored.any():
            raise wb.InputError("the dataset's `ignore` leaves no class to score.")
        _ = self._outputs.to_dataset  # which refuses classes that do not match

    def upright(self, raw: Any, turn: wb.Turn) -> MaskSource:
        return self.parse(raw).upright(turn)

    def parse(self, raw: Any) -> MaskSource:
        if isinstance(raw, str | PathLike):
            if not Path(raw).is_file():
                raise wb.InputError(f"the label '{raw}' is not a mask file. Use a `masks` dataset.")
            raw = Path(raw)
        return raw if isinstance(raw, MaskSource) else MaskSource(raw)

    def label(self, parsed: MaskSource, size: wb.Size) -> wb.Array:
        with tools.located(parsed.source if isinstance(parsed.source, Path) else "the label"):
            mask = self.dataset.legend.read(parsed)
            if mask.shape != size:
                raise wb.InputError(
                    f"the mask is {mask.shape[1]}x{mask.shape[0]}, but its upright image is "
                    f"{size[1]}x{size[0]}. Save the two at one size."
                )
        return mask

    def move(self, label: wb.Array, warp: wb.Warp) -> wb.Array:
        return warp.mask(label, NOTHING)

    def scores(self, output: Any, views: Sequence[wb.View]) -> Any:
        """Return a batch's output as (N, C, h, w) scores, or as (N, h, w) ids if it has none."""
        return self._outputs.checked(output, views)

    def decode(self, output: Any, views: Sequence[wb.View]) -> list[wb.Array]:
        batch = self._outputs.checked(output, views)
        return [self._outputs.mask(maps, view) for maps, view in zip(batch, views, strict=True)]

    def record(self, prediction: wb.Array, label: wb.Array) -> wb.Record:
        return overlap(prediction, label)

    def as_label(self, prediction: wb.Array) -> wb.Array:
        return np.maximum(prediction, NOTHING)

    def loss(self, output: Any, labels: Sequence[wb.Array], views: Sequence[wb.View]) -> "Tensor":
        import torch

        pixels = self.pixel_losses(output, labels, views)
        means = [losses.sum() / (ids >= 0).sum().clamp(min=1) for losses, ids, _ in pixels]
        return torch.stack(means)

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

        output = self._outputs.checked(output, views)
        if output.ndim == 3:
            raise wb.InputError(
                "class ids have no loss. Have the model return (N, C, h, w) scores."
            )
        for scores, label, view in zip(output.float().split(1), labels, views, strict=True):
            scores = self._outputs.by_dataset_class(resizing.to_frame(scores, view, bilinear))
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
        present = np.flatnonzero(pixels.any(axis=0)).tolist()
        return {self.title(index): pixels[:, index] for index in present}

    def answers_alike(self, clean: wb.Records) -> bool:
        return len(self.truth(clean)) == 1

    def label_settings(self) -> dict[str, Any]:
        return {"palette": self.dataset.palette} if self.dataset.palette else {}

    def findings(self, clean: wb.Records) -> list[str]:
        labelled, found = counts(clean, "labelled").sum(0), []
        unseen = clean["unseen"].sum()
        if unseen:
            found.append(
                f"The model's crop hides {unseen / labelled.sum():.1%} of the labelled pixels, "
                "which count as missed."
            )
        if np.count_nonzero(labelled) == 1 and self.dataset.scored.sum() > 1:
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
    def _outputs(self) -> Outputs:
        return Outputs(self.dataset, self.model)
