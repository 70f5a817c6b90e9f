"""The gradient members of `auto` for steering models.

The squared error has a peak on each side of the label, and one climb finds only the nearer.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.perturbations.attacks.member import GradientMember

if TYPE_CHECKING:
    from torch import Tensor

    from washboard_plugins.perturbations.attacks._search import Search


class Push(GradientMember):
    tasks = ("steering",)
    sign: ClassVar[int]

    steps: PositiveInt = Field(50, description="Gradients for each sample and epsilon.")

    def attack(self, search: "Search") -> None:
        def turn(output: Any, labels: Sequence[float], views: Sequence[wb.View]) -> "Tensor":
            # The difference of two squared errors is linear in the angle.
            behind = search.task.loss(output, [label - self.sign for label in labels], views)
            return behind - search.task.loss(output, [label + self.sign for label in labels], views)

        search.climb(turn, [search.label], self.steps)


class PushPositive(Push):
    """APGD that turns the wheel as far as it can to the side of positive angles."""

    name = "push_positive"
    sign = 1


class PushNegative(Push):
    """APGD that turns the wheel as far as it can to the side of negative angles."""

    name = "push_negative"
    sign = -1
