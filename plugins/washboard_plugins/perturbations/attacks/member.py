"""The plugin kind that `auto` is made of."""

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveInt

import washboard as wb

if TYPE_CHECKING:
    from washboard_plugins.perturbations.attacks._search import Search


class Attack(wb.Plugin):
    """One member of `auto`: a way to look for the change that harms one sample most."""

    kind = "attack"
    tasks: ClassVar[tuple[str, ...]] = ()
    """The tasks that it serves, or none for all. It joins `auto` on each of them."""
    needs_gradients: ClassVar[bool] = True
    """Members that need them run first, and are left out for a model that gives none."""
    adds_nothing_to: ClassVar[tuple[str, ...]] = ()
    """The tasks on which it joins only when a suite names it."""

    def attack(self, search: "Search") -> None:
        """Try changes with `search.query` or `search.climb`.

        The search keeps each change within epsilon, remembers the worst, and ends this call as
        soon as the sample is broken.
        """
        raise NotImplementedError(f"{type(self).__name__} must define attack()")


class GradientMember(Attack):
    steps: PositiveInt = Field(100, description="Gradients for each sample and epsilon.")


class Untargeted(GradientMember):
    """APGD on the task's own loss."""

    name = "untargeted"
    adds_nothing_to = ("classification", "segmentation", "steering")

    def attack(self, search: "Search") -> None:
        search.climb(search.goal.loss, [search.label], self.steps)
