"""Training methods: what the model is shown, round by round, in the one training loop."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt

import washboard as wb

if TYPE_CHECKING:
    from torch import Tensor

    from washboard_plugins.train.imitation import Teacher
    from washboard_plugins.train.nudges import Nudge


ROUNDS = "Each ends with a validation and a checkpoint."
KEEP = (
    "Which weights to hand back: the `last`, or the `best` on validation data among those, their "
    "averages with the original weights, and the original weights themselves."
)


@dataclass(frozen=True)
class Example:
    """An input of the model's size, and its label."""

    input: wb.Input
    label: Any
    features: Sequence["Tensor"] = ()
    """The teacher's, on the same frame without its perturbations, for the model to imitate."""

    def showing(self, image: wb.Image) -> Self:
        return replace(self, input=replace(self.input, image=image, processed=None))


@dataclass(frozen=True)
class Candidate(wb.PerturbationAt):
    """A condition of the basis."""

    info: wb.ConditionInfo


class Round(wb.Options):
    """A finished round. The first of a training is the model as it started."""

    step: int
    """How many steps had been taken at its end."""
    stage: str
    note: str = ""
    loss: float | None = None
    """The loss, averaged over the round's examples."""
    scores: dict[str, float]
    """The headline metric on validation data, when clean and under each condition of the basis."""
    kept: bool = True
    seconds: float = 0
    """Spent on its steps, without the validation."""
    waited: float = 0
    """The part of those seconds spent waiting for examples."""

    @property
    def perturbed(self) -> float:
        return fmean(score for name, score in self.scores.items() if name != wb.CLEAN)

    @property
    def overall(self) -> float:
        """Clean and perturbed data, with equal weight."""
        return (self.scores[wb.CLEAN] + self.perturbed) / 2


@dataclass(frozen=True)
class Course:
    """A training so far. A method decides from this alone, which is what lets a run resume."""

    subject: wb.Subject
    """The model as the last round left it."""
    basis: Mapping[str, Candidate]
    steps: int
    """The whole budget."""
    history: Sequence[Round]
    sign: int
    """1 if a higher score is better, or else -1."""
    nudge: "Nudge"
    """Moves a scene as a small move of the camera would, and keeps its label true."""
    teacher: "Teacher | None" = None
    """The original model, if the method `imitates` it and its layers can be watched."""

    def remaining(self, rounds: int, until: int | None = None) -> int:
        """The steps of the next round, so that `rounds` more end at step `until` or the budget."""
        left = (self.steps if until is None else until) - self.history[-1].step
        return -(-left // max(rounds, 1))

    def example(self, scene: wb.Scene, chain: Iterable[wb.PerturbationAt] = ()) -> Example:
        """A scene after some perturbations, with its label moved along."""
        scene = self.perturbed(scene, chain)
        return Example(
            self.subject.prepare(scene), self.subject.task.follow(scene.label, scene.warps)
        )

    def perturbed(self, scene: wb.Scene, chain: Iterable[wb.PerturbationAt]) -> wb.Scene:
        for step in chain:
            (scene,) = step.perturbation.perturb([scene], [step.strength], self.subject)
        return scene


@dataclass(frozen=True)
class Lesson:
    """The plan for one round."""

    steps: int
    examples: Callable[[wb.Scene, wb.Rng], Sequence[Example]]
    """One or more examples from a training image. It runs on worker threads.

    The loop shuffles them into different batches, so several can share one costly perturbation.
    """
    stage: str = "training"
    note: str = ""


class Method(wb.Plugin):
    """A way to harden a model. For one that is the same in each round, define `examples` alone."""

    kind = "method"
    recommended: ClassVar[bool] = False
    """Whether `train` uses this one unless it is told another."""
    uses_basis: ClassVar[bool] = True

    steps: PositiveInt | None = Field(
        None, description="The budget, in batches. By default 300 epochs, up to a limit."
    )
    keep: Literal["best", "last"] = Field("last", description=KEEP)
    rounds: PositiveInt = Field(12, description=ROUNDS)
    optimizer: Literal["muon", "adam"] = "muon"
    precision: Literal["auto", "float32"] = Field(
        "auto", description="`auto` computes the steps in bfloat16 on a CPU that has it natively."
    )
    learning_rate: PositiveFloat | None = Field(
        None, description="At its peak. By default the task's, or 0.002 from scratch."
    )
    depth: float | None = Field(
        None,
        gt=0,
        le=1,
        description="The share of the layers, from the input on, that learn. By default the task's.",
    )

    @property
    def imitates(self) -> float:
        """The share of an example's loss that is its distance from its `features`, if it has any."""
        return 0

    @property
    def nudges(self) -> bool:
        """Whether it uses `course.nudge`, so that the report should say how that moved the frames."""
        return False

    def lesson(self, course: Course) -> Lesson:
        """The next round. One of no steps ends the training."""
        steps = course.remaining(self.rounds + 1 - len(course.history))
        return Lesson(steps, lambda scene, rng: self.examples(course, scene, rng))

    def examples(self, course: Course, scene: wb.Scene, rng: wb.Rng) -> Sequence[Example]:
        raise NotImplementedError(f"{type(self).__name__} must define examples()")

    def objective(self, losses: "Tensor") -> "Tensor":
        """What to minimise, from the loss on each example of a batch."""
        return losses.mean()

    def keeps(self, course: Course) -> bool:
        """Whether the last round stands. If not, the training ends with the weights before it."""
        return True

    def caveat(self) -> str:
        """What a reader of the report must know to judge its scores."""
        return ""
