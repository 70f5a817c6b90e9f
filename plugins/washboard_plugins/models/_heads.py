"""The layouts in which YOLO-family networks give their boxes."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

import washboard as wb
from washboard_plugins.models._suppression import Suppression, not_finite

Layout = Literal["v5", "v8", "final", "rtdetr", "rtdetr_final"]
LAYOUTS: tuple[Layout, ...] = get_args(Layout)
_MOST_FINAL_BOXES = 1000  # a head that has yet to choose gives thousands
_STRIDES = (8, 16, 32)
_SHARES_END = 2  # boxes in shares of the image stay below this, and boxes in pixels do not


@dataclass(frozen=True)
class Head:
    """Reads the output for one image, as a NumPy array or as a tensor that keeps its gradient."""

    layout: Layout
    classes: int = 0
    """How many there are, or 0 if that is unknown."""
    extras: int = 0
    """How many numbers follow each box's scores: mask coefficients, or keypoints."""

    def fits(self, shape: tuple[int, ...]) -> bool:
        if len(shape) != 2:
            return False
        width = (shape[0] if self.is_by_column(shape) else shape[1]) - self.extras
        if self._is_final:
            return width == 6
        before_classes = 5 if self.layout == "v5" else 4
        return width == before_classes + self.classes if self.classes else width > before_classes

    def check(self, output: wb.Array) -> None:
        """Refuse numbers that this layout cannot give, since shapes do not tell layouts apart."""
        fault = self.fault(output)
        if fault:
            raise wb.InputError(
                f"read in the layout `head: {self.layout}`, it gives {fault}. "
                + advice(output, self.classes, self.extras)
            )

    def detections(self, output: Any, size: wb.Size, suppression: Suppression) -> dict[str, Any]:
        """Return `boxes` in the pixels of an input of this size, `scores` and `labels`."""
        table = self._table(output)
        numbers = _as_numpy(table)
        if not np.isfinite(numbers.sum()):
            return not_finite()
        if self._is_final:
            rows = _best(numbers[:, 4], suppression)
            labels, scores = numbers[rows, 5].astype(int), table[rows, 4]
        elif self.layout == "rtdetr":
            class_scores = numbers[:, 4:]
            best = _best(class_scores.ravel(), suppression)
            rows, labels = np.divmod(best, class_scores.shape[1])
            scores = table[rows, 4 + labels]
        else:
            highest = numbers[:, 4] if self.layout == "v5" else numbers[:, 4:].max(axis=1)
            likely = np.flatnonzero(highest > suppression.confidence)
            candidates = numbers[likely]
            rows, labels = suppression.select(
                self._boxes(candidates, size), self._scores(candidates)
            )
            rows = likely[rows]
            scores = self._scores(table[rows])[np.arange(len(rows)), labels]
        found = {"boxes": self._boxes(table[rows], size), "scores": scores, "labels": labels}
        # The task scores no masks or keypoints, but says so if the model has them.
        return found | {"masks": np.zeros(0)} if self.extras else found

    def fault(self, output: wb.Array) -> str:
        """Say what in one image's output this layout cannot give, if anything."""
        table = self._table(output)
        table = table[table[:, 4] > 0] if self._is_final else table  # the other rows are padding
        if not (table.size and np.isfinite(table.sum())):
            return ""
        scores = table[:, 4] if self._is_final else table[:, 4:]
        if scores.min() < -0.01 or scores.max() > 1.01:
            return "scores outside 0 to 1"
        if self._is_final:
            labels = table[:, 5]
            if (labels % 1).any() or labels.max() >= (self.classes or np.inf):
                return "classes that are not the numbers of its classes"
        largest = np.abs(table[:, :4]).max()
        if self._is_in_shares and largest >= _SHARES_END:
            return "boxes in pixels, not in shares of the image"
        if not self._is_in_shares and 0 < largest < _SHARES_END:
            return "boxes in shares of the image, as RT-DETR does, and not in pixels"
        return ""

    @property
    def _is_final(self) -> bool:
        return self.layout.endswith("final")

    @property
    def _is_in_shares(self) -> bool:
        return self.layout.startswith("rtdetr")

    def is_by_column(self, shape: tuple[int, ...]) -> bool:
        """Return whether each box is a column, as in v8 unless a converter has turned it."""
        if self.layout != "v8":
            return False
        return shape[0] == 4 + self.classes + self.extras if self.classes else shape[0] < shape[1]

    def _table(self, output: Any) -> Any:
        """Return a row for each box, without its extras."""
        table = output.T if self.is_by_column(tuple(output.shape)) else output
        return table[:, : table.shape[1] - self.extras]

    def _scores(self, table: Any) -> Any:
        return table[:, 4:5] * table[:, 5:] if self.layout == "v5" else table[:, 4:]

    def _boxes(self, table: Any, size: wb.Size) -> Any:
        if self.layout == "final":
            return table[:, :4]
        boxes = table[:, [0, 1, 0, 1]]
        boxes[:, :2] -= table[:, 2:4] / 2
        boxes[:, 2:] += table[:, 2:4] / 2
        if self._is_in_shares:
            boxes[:, 0::2] *= size[1]
            boxes[:, 1::2] *= size[0]
        return boxes


def likely_layout(
    shape: tuple[int, ...], size: wb.Size, classes: int, extras: int
) -> Layout | None:
    """Return the layout that an output of this shape nearly always has, if there is one."""
    fitting = [name for name in LAYOUTS if Head(name, classes, extras).fits(shape)]
    if not fitting:
        return None
    rows = shape[0]
    if "final" in fitting and rows <= _MOST_FINAL_BOXES:
        return "final"
    if "v8" in fitting and Head("v8", classes, extras).is_by_column(shape):
        return "v8"
    # With one box a cell and no names, the fifth number may be an objectness or a class's score.
    cells = sum(size[0] // stride * (size[1] // stride) for stride in _STRIDES)
    return "v5" if "v5" in fitting and (classes or rows != cells) else None


def advice(output: wb.Array, classes: int, extras: int) -> str:
    """Return a sentence that offers the layouts in which one image's output makes sense."""
    heads = [Head(name, classes, extras) for name in LAYOUTS]
    sensible = [head for head in heads if head.fits(output.shape) and not head.fault(output)]
    choices = " or ".join(f"`head: {head.layout}`" for head in sensible)
    other = "For a layout of another kind, write `type: onnx` with a `postprocess` function."
    return f"Give its layout: {choices}. {other}" if choices else other


def _best(scores: wb.Array, suppression: Suppression) -> wb.Array:
    """Return the places of the scores to keep, for a network that needs no suppression."""
    places = np.flatnonzero(scores > suppression.confidence)
    return places[np.argsort(-scores[places], kind="stable")[: suppression.max_detections]]


def _as_numpy(table: Any) -> wb.Array:
    return table if isinstance(table, np.ndarray) else table.detach().cpu().numpy()
