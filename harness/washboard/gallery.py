"""The pictures that a run keeps, so that its report can be drawn without the model or data."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import BaseModel, ValidationError

from washboard.errors import InputError

if TYPE_CHECKING:
    from washboard.results import Results

GALLERY = "pictures.json"
MAX_BYTES = 6_000_000
"""All pictures together, as text. The report must stay under 10 MB."""


class Picture(BaseModel):
    """A sample under a condition, with its label and the prediction drawn."""

    sample: str
    caption: str = ""
    score: float | None = None
    """The sample's own score."""
    image: str
    """A JPEG as a data URI."""
    key: dict[str, tuple[int, int, int]] = {}
    """The colour of each thing that is drawn."""
    details: dict[str, str] = {}
    """The task's further pictures, such as a map of errors, by caption."""
    change: str | None = None
    """For a float perturbation, its change to the frame, magnified; also a data URI."""
    magnification: float | None = None
    as_recorded: bool = True
    """Whether the answer that is drawn, which was computed anew, is the one in the records."""
    baseline: "Picture | None" = None
    """The baseline's answer. Its `image` is empty if the baseline's records hold too little."""


class ConditionPictures(BaseModel):
    example: Picture
    """The same sample for every condition."""
    worst: list[Picture] = []
    """The samples that lost most against their clean score; for `clean`, the lowest."""


class Focus(BaseModel, frozen=True):
    """Which frames to look at, and what makes one worse than another."""

    condition: str
    metric: str
    class_name: str | None = None
    slice: str | None = None
    order: Literal["score", "clean", "baseline"] = "score"
    """Whether a frame is ranked by its own score, or by what it lost against that other one."""


class Closeup(BaseModel):
    """The worst frames behind a gate that did not pass, or behind a drop against the baseline."""

    focus: Focus
    against: str
    """What tells apart the baseline whose answers are drawn."""
    pictures: list[Picture]

    @staticmethod
    def baseline_of(results: "Results", focus: Focus) -> str:
        result = results.conditions.get(focus.condition)
        scores = [
            f"{score.value or 0:.6f}" for score in (result.baseline if result else {}).values()
        ]
        return " ".join([str(results.baseline and results.baseline.model), *scores])

    def fits(self, results: "Results") -> bool:
        """`check` can give a run another baseline, but cannot draw its answers."""
        known = self.focus.condition in results.conditions and self.focus.metric in results.metrics
        return known and self.against == self.baseline_of(results, self.focus)


class Gallery(BaseModel):
    format: int = 1
    scores: str = ""
    """A hash of the samples' scores that the pictures were chosen by."""
    conditions: dict[str, ConditionPictures] = {}
    """A very large suite has pictures for its weakest conditions only."""
    clean: dict[str, Picture] = {}
    """By sample: the clean counterpart of each picture."""
    closeups: list[Closeup] = []

    @classmethod
    def of(cls, folder: Path) -> Self:
        file = folder / GALLERY
        try:
            return cls.model_validate_json(file.read_bytes()) if file.is_file() else cls()
        except (OSError, ValidationError) as error:
            raise InputError(
                f"{file} is damaged. Run the suite into that folder to draw it again, or delete "
                "it for a report without pictures."
            ) from error
