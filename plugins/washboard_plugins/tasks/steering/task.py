"""Steering: one angle for each frame, scored in degrees."""

import csv
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, PositiveFloat

import washboard as wb
from washboard import tools
from washboard_plugins.tasks.steering import drawing
from washboard_plugins.tasks.steering.metrics import MeanAbsoluteError, MeanAccuracy

if TYPE_CHECKING:
    from torch import Tensor

_MOST_RADIANS = 3 * math.tau
_DEGREES = {"degrees": 1.0, "radians": 180 / math.pi}
_UNITS = "degrees, radians, or a number of degrees per unit"
_CAUSES = "Check the model's `unit`, `flip_sign`, `color` and `scale`, and the dataset's `unit`."


def _unit(value: Any) -> Any:
    if isinstance(value, str) and value.lower() in _DEGREES:
        return value.lower()
    if type(value) not in (int, float) or value <= 0:
        raise ValueError(f"write {_UNITS}, not {value!r}")
    return value


Unit = Annotated[Literal["degrees", "radians"] | float, BeforeValidator(_unit)]


class AngleKeys(wb.Options):
    init_questions = {"unit": True}

    unit: Unit | None = Field(None, description=f"Never guessed: {_UNITS}.")

    @property
    def degrees(self) -> float:
        return _DEGREES[self.unit] if isinstance(self.unit, str) else self.unit or math.nan


class DatasetKeys(AngleKeys):
    positive: Literal["left", "right"] | None = Field(
        None,
        description="Which way a positive angle turns. Driving needs it, and pictures follow it.",
    )


class ModelKeys(AngleKeys):
    flip_sign: bool = Field(False, description="If it and the dataset disagree on which way is +.")


class Steering(wb.Task):
    """Predict the steering angle of a frame."""

    name = "steering"
    default_metrics = (MeanAccuracy, MeanAbsoluteError)

    dataset: DatasetKeys = DatasetKeys()
    model: ModelKeys = ModelKeys()
    thresholds: tuple[PositiveFloat, ...] = Field(
        (1.5, 3, 7.5, 15, 30, 75), min_length=1, description="MA's thresholds, in degrees."
    )

    def check(self, *, labelled: bool) -> None:
        sections = {"model": self.model} | ({"dataset": self.dataset} if labelled else {})
        for section, keys in sections.items():
            if keys.unit is None:
                raise wb.InputError(
                    f"the {section} has no `unit`. Add one: {_UNITS}. It is never guessed, "
                    "because radians read as degrees look like a robust model."
                )

    def parse(self, raw: Any) -> float:
        try:
            angle = float(raw.item() if hasattr(raw, "item") else raw)
        except (TypeError, ValueError):
            angle = math.nan
        if not math.isfinite(angle):
            raise wb.InputError(
                f"the label {raw!r} is not an angle. Correct it, or remove the row."
            )
        if self.dataset.unit == "radians" and abs(angle) > _MOST_RADIANS:
            raise wb.InputError(
                f"the label {angle:g} in radians is over three turns of the wheel. Correct the "
                f"dataset's `unit` or, if that is right, write it as {math.degrees(1):.4f}."
            )
        return angle * self.dataset.degrees

    def decode(self, output: Any, views: Sequence[wb.View]) -> list[float]:
        array = output if isinstance(output, Mapping) else _numbers(output, len(views))
        return [float(angle) for angle in self._angles(array, len(views))]

    def record(self, prediction: float, label: float) -> wb.Record:
        return {"prediction": prediction, "label": label, "invalid": not math.isfinite(prediction)}

    def loss(self, output: Any, labels: Sequence[float], views: Sequence[wb.View]) -> "Tensor":
        import torch

        angles = self._angles(torch.as_tensor(output), len(views))
        return (angles - angles.new_tensor(labels)) ** 2

    def draw(self, picture: wb.Image, scale: float, label: Any, prediction: Any) -> wb.Image:
        return drawing.draw(picture, label, prediction, self.dataset.positive or "right")

    def caption(self, label: Any, prediction: Any) -> str:
        return drawing.caption(label, prediction)

    def key(self, label: Any, prediction: Any) -> Mapping[str, Sequence[int]]:
        return drawing.key(label, prediction)

    def prediction_in(self, record: wb.Record) -> float:
        return float(record["prediction"])

    def truth(self, records: wb.Records) -> dict[str, wb.Array]:
        return {"the angle": records["label"]}

    def answers_alike(self, clean: wb.Records) -> bool:
        return bool(np.ptp(clean["label"]) < 2 * min(self.thresholds))

    def floor(self, clean: wb.Records) -> tuple[str, wb.Records]:
        straight = {"label": clean["label"], "prediction": np.zeros(len(clean))}
        return "always straight", wb.Records(self, straight)

    def findings(self, clean: wb.Records) -> list[str]:
        found = (_no_better(clean, self.floor(clean)[1]), _wrong_slope(clean))
        return [f"{finding} {_CAUSES}" for finding in found if finding]

    def export(self, folder: Path, labels: Iterable[tuple[str, wb.Size, float]]) -> dict[str, Any]:
        with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
            rows = ((f"images/{name}", repr(angle)) for name, _, angle in labels)
            csv.writer(file).writerows([("image", "label"), *rows])
        section = {"type": "csv", "path": "labels.csv", "images": "images", "unit": "degrees"}
        return section | self.dataset.model_dump(include={"positive"}, exclude_none=True)

    def _angles(self, output: Any, count: int) -> Any:
        """Return an array or a tensor of outputs as `count` angles in degrees."""
        if isinstance(output, Mapping):
            raise wb.InputError(f"the model gave {tools.abridge(output)}. Pick one with `output`.")
        shape = tuple(output.shape)
        is_lone_number = shape == () and count == 1
        if shape not in {(count,), (count, 1)} and not is_lone_number:
            raise wb.InputError(
                f"the model gave shape {shape} for {count} images; steering needs ({count},) or "
                f"({count}, 1). Pick the angle with `output` or `postprocess`."
            )
        return output.reshape(count) * (self.model.degrees * (-1 if self.model.flip_sign else 1))


def _no_better(clean: wb.Records, straight: wb.Records) -> str | None:
    ours, floor = MeanAccuracy().per_sample(clean), MeanAccuracy().per_sample(straight)
    lead = ours - floor
    if lead.mean() > 2 * lead.std() / math.sqrt(len(lead)):
        return None
    doubt = " The samples may be too few to tell." if lead.mean() > 0 else ""
    return (
        f"Clean MA is {ours.mean():.1f}, not clearly above the {floor.mean():.1f} of always "
        f"steering straight.{doubt}"
    )


def _wrong_slope(clean: wb.Records) -> str | None:
    finite = np.isfinite(clean["prediction"])
    labels, predictions = clean["label"][finite], clean["prediction"][finite]
    if len(labels) <= 2 or not np.ptp(labels):
        return None
    slope = np.cov(labels, predictions)[0, 1] / labels.var(ddof=1)
    if 0.5 <= slope <= 2:
        return None
    return f"The slope of prediction on label is {slope:.3g}, not near 1."


def _numbers(output: Any, count: int) -> wb.Array:
    """A list may hold one number for each image, but not several outputs, such as angle and speed."""
    parts = output if isinstance(output, list) else []
    if output is None or any(np.size(part) > 1 for part in parts) or count < len(parts):
        kind = f"{len(parts)} outputs" if parts else "nothing"
        raise wb.InputError(
            f"the model gave {kind}. Pick the angle with `output` or `postprocess`."
        )
    return np.asarray(output, np.float64)
