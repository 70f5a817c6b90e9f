"""Training without perturbations: the control for every other method."""

import washboard as wb
from washboard_plugins.train.method import Course, Example, Method


class Plain(Method):
    """Clean images only."""

    name = "plain"
    uses_basis = False

    def examples(self, course: Course, scene: wb.Scene, rng: wb.Rng) -> list[Example]:
        return [course.example(scene)]
