"""The record of a training, from which its page is drawn."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from washboard_plugins.train.method import Round

FORMAT = 1
ALLOWED_COST = 0.5
"""The points of its clean score that a model may lose by being hardened."""
COSTLY = "cost clean accuracy"


class Average(BaseModel):
    """The validation scores of weights between the original ones and the trained ones."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    share: float
    """The trained weights' part in it, so 0 is the original model."""
    clean: float
    perturbed: float
    fault: str = ""
    """Why it may not replace the original, if it may not."""

    @property
    def overall(self) -> float:
        return (self.clean + self.perturbed) / 2

    @property
    def acceptable(self) -> bool:
        return self.share > 0 and not self.fault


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
    unit: str = "%"
    higher_is_better: bool
    labelled_validation: bool = True
    """If not, validation takes the original model's clean answers for the truth."""
    samples: dict[str, int]
    """How many are trained on, how many of those have no labels, and how many score each round."""
    fingerprints: dict[str, str | None]
    notes: list[str]
    """Warnings about the data, which the console shows too."""
    remarks: list[str] = []
    """How the examples were made, for the reader of the page."""
    rounds: list[Round] = []
    averages: list[Average] = []
    """The original model and its rivals, if the method keeps the best of them."""

    @property
    def sign(self) -> int:
        return 1 if self.higher_is_better else -1

    @property
    def last(self) -> Round:
        """The last round that was not undone."""
        return [finished for finished in self.rounds if finished.kept][-1]

    @property
    def chosen(self) -> Average | None:
        """The best of the averages that may replace the original."""
        acceptable = [average for average in self.averages if average.acceptable]
        return max(acceptable, key=lambda average: self.sign * average.overall, default=None)

    @property
    def share(self) -> float:
        """The trained weights' part in those that are handed back. At 0 none are."""
        if not self.averages:
            return 1
        return self.chosen.share if self.chosen else 0
