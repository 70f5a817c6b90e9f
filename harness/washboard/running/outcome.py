"""One sample under one condition, and what can be measured on it besides its record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from washboard.api.records import Record
from washboard.api.scene import Scene
from washboard.inference.subject import Input, Subject
from washboard.suite.conditions import Condition


def name_case(sample: str, condition: Condition) -> str:
    """Name one sample under one condition, for a message."""
    return f"sample {sample} under {condition.id}"


@dataclass
class Outcome:
    """One sample under one condition. `prediction` is filled in once its batch has run."""

    position: int
    sample: str
    condition: Condition
    input: Input
    label: Any
    """Moved along with the pixels."""
    clean_label: Any
    """The clean prediction as a label, where a metric needs it."""
    measures: Mapping[str, float]
    brightness: float | None = None
    """The mean grey level, for a clean frame."""
    scene: Scene | None = None
    prediction: Any = None
    answered: bool = False
    probed: Any = None
    """What a probe keeps until it makes its record."""

    def __str__(self) -> str:
        return name_case(self.sample, self.condition)


class Probe:
    """Adds columns to the records, which `Scorer.probed` gives back. Define `measure` at least."""

    @property
    def identity(self) -> Any:
        """All that decides its columns. It is hashed into each record's key."""
        raise NotImplementedError(f"{type(self).__name__} must define identity")

    def look(self, scene: Scene, clean: Scene) -> Any:
        """Return what to keep of a scene, in `Outcome.probed`, until its batch is full."""
        return None

    def predict(self, subject: Subject, batch: Sequence[Outcome]) -> Sequence[Any]:
        """Call the model. Override this to watch it as it runs."""
        return subject.predict([outcome.input for outcome in batch])

    def measure(self, batch: Sequence[Outcome]) -> Sequence[Record]:
        """Return the columns for each outcome of a batch."""
        return [{} for _ in batch]
