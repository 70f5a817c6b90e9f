"""Labels for frames that have none: the original model's answers on the clean frames."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from typing import Any

import washboard as wb
from washboard import tools


@dataclass(frozen=True, eq=False, kw_only=True)
class _AnsweredPlan(wb.Plan):
    answer: Callable[[wb.Scene], Any]

    @property
    def labelled(self) -> bool:
        return True

    def scene(self, position: int) -> wb.Scene:
        scene = super().scene(position)
        return replace(scene, label=self.answer(scene))


def with_labels(plan: wb.Plan, teacher: wb.Subject) -> wb.Plan:
    """The plan itself if it has labels, or else one whose scenes hold the teacher's answers."""

    def answer(scene: wb.Scene) -> Any:
        culprit = f"sample {scene.id}"
        with tools.blame(f"The model failed on {culprit}"), tools.located(culprit):
            [prediction] = teacher.predict([teacher.prepare(scene)])
            return teacher.task.as_label(prediction)

    if plan.labelled:
        return plan
    parts = {field.name: getattr(plan, field.name) for field in fields(plan)}
    return _AnsweredPlan(**parts, answer=answer)
