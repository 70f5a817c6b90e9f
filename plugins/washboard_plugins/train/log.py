"""The record of a training, from which its page is drawn."""

from typing import Any

from pydantic import BaseModel

from washboard_plugins.train.method import Round

FORMAT = 1


class Log(BaseModel):
    """What `training.json` holds."""

    format: int = FORMAT
    method: dict[str, Any]
    """With every option, and the defaults worked out."""
    basis: str
    seen: list[str]
    """The perturbations that the examples were made with."""
    batch_size: int
    scratch: bool
    frequency_branch: bool
    seed: int
    metric: str
    higher_is_better: bool
    samples: dict[str, int]
    """How many are trained on, and how many score each round."""
    fingerprints: dict[str, str | None]
    notes: list[str]
    rounds: list[Round] = []

    @property
    def last(self) -> Round:
        """The round whose weights were kept."""
        return [finished for finished in self.rounds if finished.kept][-1]
