"""Training without perturbations: the control for every other method."""

import washboard as wb


class Plain(wb.Method):
    """Clean images only."""

    name = "plain"
    uses_basis = False

    def examples(self, course: wb.Course, scene: wb.Scene, rng: wb.Rng) -> list[wb.Example]:
        return [course.example(scene)]
