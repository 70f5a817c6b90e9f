"""The members of `auto` that make objects vanish, appear or change class (Chow et al., 2020).

Each follows the detector's own loss for a made-up label, so it suits any detector.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field, PositiveInt

import washboard as wb
from washboard_plugins.perturbations.attacks.member import GradientMember
from washboard_plugins.tasks.detection.boxes import Objects, overlaps

if TYPE_CHECKING:
    from torch import Tensor

    from washboard_plugins.perturbations.attacks._search import Search


class LabelMember(GradientMember):
    """These get few steps: beside the detector's own loss, they seldom find the worst case."""

    tasks = ("detection",)

    steps: PositiveInt = Field(30, description="Gradients for each sample and epsilon.")

    def towards(self, search: "Search", label: Objects, sign: int = 1) -> None:
        """Teach the image a label or, with a sign of -1, drive it away from that label."""

        def loss(output: Any, labels: Sequence[Objects], views: Sequence[wb.View]) -> "Tensor":
            return -sign * search.task.loss(output, labels, views)

        search.climb(loss, [label], self.steps)


class Appear(LabelMember):
    """APGD that fills the image with objects that are not there."""

    name = "appear"

    def attack(self, search: "Search") -> None:
        self.towards(search, _nothing(search.label), sign=-1)


class Relabel(LabelMember):
    """APGD that gives each object another class."""

    name = "relabel"

    def attack(self, search: "Search") -> None:
        label, found = search.label, search.clean_prediction()
        task: Any = search.task
        count = len(task.dataset.classes or task.model.classes)
        count = count or label.classes.max(initial=0) + 2
        classes = (label.classes + 1) % count
        # Where the detector has a second guess for an object, that is the easiest to promote.
        guesses = (overlaps(found.boxes, label) >= 0.5) & (found.classes[:, None] != label.classes)
        if guesses.any():
            classes = np.where(guesses.any(0), found.classes[guesses.argmax(0)], classes)
        classes = np.where(label.ignored, label.classes, classes)
        self.towards(search, replace(label, classes=classes))


class Vanish(LabelMember):
    """APGD that makes every object vanish."""

    name = "vanish"

    def attack(self, search: "Search") -> None:
        self.towards(search, _nothing(search.label))


def _nothing(label: Objects) -> Objects:
    return label[np.zeros(len(label.classes), bool)]
