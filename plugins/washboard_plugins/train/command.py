"""The options of `train`, and its section in a suite."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, PositiveFloat, PositiveInt

import washboard as wb
from washboard_plugins.train.method import Method

if TYPE_CHECKING:
    from washboard_plugins.train.hardening import Trained


class TrainKeys(wb.Options):
    """What `train` and `monitor` learn from."""

    dataset: wb.DatasetSpec = Field(
        description="The training data, as `dataset` gives the test data. It may lack labels."
    )
    unlabelled: wb.DatasetSpec | None = Field(
        None, description="More frames for `train`, which the original model's answers label."
    )
    validation: wb.DatasetSpec | None = Field(
        None, description="Data for choosing; by default a tenth, held out by group or block."
    )
    basis: str = Field("single", description="The scenario whose perturbations training uses.")
    method: Any = Field(None, description="A method's name, or a mapping with `type` and options.")


class TrainCommand(wb.SuiteCommand):
    """Harden a torch model, and show the gain on its suite. Running it again resumes."""

    name = "train"
    panel = "Improve"
    suite_keys = TrainKeys

    method: Any = Field(
        None,
        description="A name from `list methods`, or with options: '{type: minmax, rounds: 8}'.",
    )
    steps: PositiveInt | None = Field(None, description="The budget, in batches.")
    learning_rate: PositiveFloat | None = Field(None, description="At its peak.")
    scratch: bool = Field(False, description="Start from random weights.")
    frequency_branch: bool = Field(False, description="Add the image's spectrum as an input.")
    baseline: Any = Field(
        None, description="A finished run of the suite, to serve as the `before`."
    )
    evaluate: bool = Field(
        True, description="Score on the test set. Leave it out while choosing settings."
    )

    @classmethod
    def check_suite(cls, suite: "wb.Suite") -> None:
        if method := suite.sections[cls.name].method:
            suite.plugin(Method, method)

    def run(self) -> "Trained":
        from washboard_plugins.train.hardening import harden

        return harden(self)

    def show(self, result: "Trained") -> int:
        from washboard_plugins.train.report import show_training

        show_training(result.folder, result.log, result.results)
        return result.exit_code
