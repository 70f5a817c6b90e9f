"""`validate`, and the checks that `run` shares with it."""

from dataclasses import dataclass

from washboard.plan import Plan
from washboard.scoring.slicing import check_slices


@dataclass(frozen=True)
class Validation:
    """What a valid suite would run."""

    name: str
    task: str
    samples: int
    conditions: list[str]
    metrics: list[str]
    labelled: bool

    def __str__(self) -> str:
        return (
            f"{self.name} is valid: {self.task}, {self.samples:,} samples, "
            f"{len(self.conditions):,} conditions, scored by {', '.join(self.metrics)}."
        ) + ("" if self.labelled else " Its dataset has no labels.")


def validate_suite(plan: Plan) -> Validation:
    check_questions(plan)
    plan.suite.require_model()
    plan.check_files()
    plan.check_labels()
    plan.check_conditions()
    return Validation(
        plan.suite.name,
        plan.task.name,
        len(plan.samples),
        [condition.id for condition in plan.suite.conditions],
        [metric.name for metric in plan.metrics],
        plan.labelled,
    )


def check_questions(plan: Plan) -> None:
    """A typo in a gate or a slice must not wait until the end of the run."""
    plan.suite.check_gates(plan.metrics, plan.suite.gates)
    metadata = [sample.metadata for sample in plan.samples]
    check_slices(plan.suite.slices, metadata, labelled=plan.labelled)
