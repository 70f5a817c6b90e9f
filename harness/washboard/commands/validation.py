"""`validate`, and the checks that `run` shares with it."""

from dataclasses import dataclass

from washboard.plan import Plan
from washboard.scoring.slicing import check_slices
from washboard.tools.messages import blame, located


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
    check_scoring(plan)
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


def check_scoring(plan: Plan) -> None:
    """Refuse a gate, slice, metric or strength that does not fit, before the run starts."""
    plan.suite.check_gates(plan.metrics, plan.suite.gates)
    metadata = [sample.metadata for sample in plan.samples]
    check_slices(plan.suite.slices, metadata, labelled=plan.labelled)
    if plan.labelled:
        labels = [sample.label for sample in plan.whole().samples]
        for metric in plan.metrics:
            with blame(f"The metric {metric.name} failed"), located(plan.suite.dataset.place):
                metric.check_labels(plan.task, labels)
    for condition in plan.suite.conditions:
        if condition.perturbation:
            with blame(f"Preparing {condition.id} failed"), located(condition.id):
                condition.perturbation.check_strength(condition.strength, plan)
