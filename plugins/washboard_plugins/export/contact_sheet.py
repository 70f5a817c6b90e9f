"""A page of the conditions on a few samples, with the moved labels drawn."""

from collections.abc import Sequence

import washboard as wb
from washboard import tools
from washboard.reports.page import Figure, Figures, Section, Terms, page

_SIDE = 400
_PAGE_BYTES = 8_000_000


def contact_sheet(engine: wb.Engine, conditions: Sequence[wb.Condition]) -> str:
    plan, sections = engine.plan, []
    budget = _PAGE_BYTES // (len(conditions) * len(plan.samples))
    for position, sample in enumerate(plan.ids):
        rows: dict[str, list[Figure]] = {}
        key: dict[str, Sequence[int]] = {}
        for outcome in engine.prepare([position], conditions, keep_scenes=True):
            figure = _figure(engine.subject.task, outcome, budget)
            rows.setdefault(outcome.condition.name, []).append(figure)
            key |= engine.subject.task.key(outcome.label, None)
        figures = [Figures(row, key=key) for row in rows.values()]
        sections.append(Section(f"Sample {sample}", figures))
    meanings = {condition.id: condition.info().description for condition in conditions}
    sections.append(Section("What each condition does", [Terms(meanings)]))
    return page(f"Preview of {plan.suite.name}", sections)


def _figure(task: wb.Task, outcome: wb.Outcome, budget: int) -> Figure:
    assert outcome.scene is not None
    with tools.blame(f"Drawing {outcome} failed"):
        drawn = task.draw(*tools.thumbnail(outcome.scene.pixels(), _SIDE), outcome.label, None)
        caption = f"{outcome.condition.id}  {task.caption(outcome.label, None)}".strip()
    return Figure(tools.data_uri(drawn, budget), caption)
