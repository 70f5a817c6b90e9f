"""The gradient members of `auto` for classifiers, after AutoAttack (Croce and Hein, ICML 2020).

Each makes a short climb first, and a full one only on a sample that this brought near to breaking.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.perturbations.attacks.member import GradientMember

if TYPE_CHECKING:
    from torch import Tensor

    from washboard_plugins.perturbations.attacks._search import Search

_SHORT = 10  # how many times shorter the first climb is
_FINALISTS = 3
_NEAR, _VERY_NEAR = 0.4, 0.7  # shares of the way from the clean margin to a wrong answer


class CrossEntropy(GradientMember):
    """APGD on the cross-entropy."""

    name = "cross_entropy"
    tasks = ("classification",)

    def attack(self, search: "Search") -> None:
        goal: Any = search.goal
        search.climb(goal.loss, [search.label], max(2, self.steps // _SHORT))
        # For the first place, `targeted` makes better use of a sample that is not as near.
        if search.progress >= (_VERY_NEAR if goal.places == 1 else _NEAR):
            search.climb(goal.loss, [search.label], self.steps)


class Targeted(GradientMember):
    """APGD on the lead of each of the likeliest wrong classes over the right one."""

    name = "targeted"
    tasks = ("classification",)

    classes: PositiveInt = Field(9, description="How many wrong classes to aim at, at most.")

    def attack(self, search: "Search") -> None:
        goal: Any = search.goal
        if goal.places > 1:
            return  # one rival alone cannot push the right class out of the top five

        def lead(output: Any, rivals: Sequence[int], views: Sequence[wb.View]) -> "Tensor":
            return goal.margins(output)[range(len(rivals)), rivals]

        rivals = goal.clean_margins.argsort(descending=True)[: self.classes].tolist()
        leads, _ = search.climb(lead, rivals, max(2, self.steps // _SHORT))
        if search.progress >= _NEAR:
            finalists = leads.argsort(descending=True)[:_FINALISTS].tolist()
            search.climb(lead, [rivals[row] for row in finalists], self.steps)
