"""How a condition was set, in words."""

from washboard import CLEAN
from washboard.reports.page import Cell, digest, in_words, number, prose
from washboard.results import ConditionResult, Results


def setting(result: ConditionResult) -> str:
    """What the condition does, by its plugin's own account, and what was measured of it."""
    info = result.condition
    if info.id == CLEAN:
        return "The images as they are."
    words = [f"level {info.level}"] if info.level else []
    words += _measured(result)
    if not info.description and not result.measures and info.strength != info.level:
        words.append(f"{info.unit or 'strength'} {info.strength:g}")
    facts = f"({', '.join(words)})" if words else ""
    return f"{prose(info.description)} {facts}".strip()


def tooltip(result: ConditionResult, shown: Cell) -> str:
    score = f"{result.condition.id}: {shown.text}" + (f" ({shown.note})" if shown.note else "")
    return ", ".join([score, *_measured(result)])


def perturbation_terms(results: Results) -> dict[str, str]:
    """What each perturbation does, as told for its last condition."""
    return {
        info.name: f"At {info.id}: {prose(info.description)}"
        for info in (result.condition for result in results.conditions.values())
        if info.description
    }


def _measured(result: ConditionResult) -> list[str]:
    """The target and the measures, as in `target epsilon 8` and `effective epsilon 6.30`."""
    target = digest.target(result)
    asked = [] if target is None else [f"target {result.condition.unit} {target:g}"]
    measures = digest.sizes(result)
    return asked + [f"{in_words(name)} {number(size)}" for name, size in measures.items()]
