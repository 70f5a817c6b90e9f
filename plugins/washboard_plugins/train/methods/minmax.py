"""The min-max training of Shen et al. (2021)."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

import washboard as wb
from washboard_plugins.train.method import Course, Example, Lesson, Method

CLEAN_STAGE = "clean fine-tuning"
_CLEAN_SHARE = 0.04


def worst_levels(course: Course) -> list[str]:
    """The condition of each factor that did worst in the last validation. Ties go to the later."""
    scores = course.history[-1].scores
    factors: dict[str, list[str]] = {}
    for name, candidate in course.basis.items():
        if name in scores:
            factors.setdefault(candidate.info.factor, []).insert(0, name)
    return [min(names, key=lambda name: course.sign * scores[name]) for names in factors.values()]


class MinMax(Method):
    """Train on each factor's worst level, round by round; then fine-tune on clean images."""

    name = "minmax"

    rounds: PositiveInt = Field(24, description="How often the worst levels are chosen.")
    reuse: PositiveInt = Field(2, description="How many batches each perturbed image serves.")
    clean_rounds: NonNegativeInt = Field(
        4, description="The limit of the second stage, which has 4% of the steps. 0 leaves it out."
    )
    target_loss: NonNegativeFloat = Field(0, description="The second stage stops at this loss.")

    def lesson(self, course: Course) -> Lesson:
        last = course.history[-1]
        switch = course.steps - (int(_CLEAN_SHARE * course.steps) if self.clean_rounds else 0)
        if last.step < switch:
            return self._worst(
                course, course.remaining(self.rounds + 1 - len(course.history), switch)
            )
        done = sum(past.stage == CLEAN_STAGE for past in course.history)
        reached = done and (last.loss or 0) <= self.target_loss
        steps = 0 if reached else course.remaining(self.clean_rounds - done)
        return Lesson(steps, lambda scene, _: [course.example(scene)], CLEAN_STAGE)

    def keeps(self, course: Course) -> bool:
        before, last = course.history[-2:]
        return last.stage != CLEAN_STAGE or course.sign * (last.overall - before.overall) >= 0

    def _worst(self, course: Course, steps: int) -> Lesson:
        worst = worst_levels(course)
        sets = [[], *([course.basis[name]] for name in worst)]

        def examples(scene: wb.Scene, rng: wb.Rng) -> list[Example]:
            return [course.example(scene, sets[rng.integers(len(sets))])] * self.reuse

        return Lesson(steps, examples, "min-max", ", ".join(worst))
