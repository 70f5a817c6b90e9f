"""The pictures that a run keeps, so that its report can be drawn without the model or data."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

GALLERY = "pictures.json"
MAX_BYTES = 6_000_000
"""All pictures together, as text. The report must stay under 10 MB."""


class Picture(BaseModel):
    """A sample under a condition, with its label and the prediction drawn."""

    sample: str
    caption: str = ""
    score: float | None = None
    """The sample's own headline score."""
    image: str
    """A JPEG as a data URI."""
    change: str | None = None
    """For a float perturbation, its change to the frame, magnified; also a data URI."""
    magnification: float | None = None


class ConditionPictures(BaseModel):
    example: Picture
    """The same sample for every condition."""
    worst: list[Picture] = []
    """The samples that lost most against their clean score; for `clean`, the lowest."""


class Gallery(BaseModel):
    format: int = 1
    drawn_for: tuple[str, int] = ("", 0)
    """The metric of the pictures' scores, and how many samples they were chosen from."""
    conditions: dict[str, ConditionPictures] = {}
    """A very large suite has pictures for its weakest conditions only."""
    clean: dict[str, Picture] = {}
    """By sample: the clean counterpart of each picture."""

    @classmethod
    def of(cls, folder: Path) -> Self:
        file = folder / GALLERY
        return cls.model_validate_json(file.read_bytes()) if file.is_file() else cls()
