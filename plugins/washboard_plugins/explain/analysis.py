"""Looks into one model or two for `explain`, and writes what it saw."""

import io
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

import washboard as wb
from washboard import tools
from washboard_plugins.analyses.study import Study, open_study, without_scenarios
from washboard_plugins.explain.command import ExplainCommand
from washboard_plugins.explain.hidden import HiddenProbe
from washboard_plugins.explain.report import explain_page
from washboard_plugins.explain.views import (
    MOST_POINTS,
    Explanation,
    ModelView,
    choose_conditions,
    saliency_maps,
    view_model,
)

_MAPS = "saliency.npz"
_SHOWN = 4


def explain(command: ExplainCommand) -> Explanation:
    plan = command.plan()
    chosen = choose_conditions(plan.suite, command.conditions)
    with _opened(command, plan, len(chosen)) as studies:
        views = [view_model(name, study, chosen) for name, study in studies.items()]
        shown = _most_harmful(chosen, views[0])
        for view, study in zip(views, studies.values(), strict=True):
            view.maps = saliency_maps(study, shown, command.frames)
        first = studies[plan.suite.name]
        folder = first.recorder.folder
        result = Explanation(
            clean=first.clean_results, folder=folder, available=len(plan.samples), models=views
        )
        _write_maps(folder / _MAPS, result)
        result.write(explain_page(result, plan.suite))
    return result


def record_share(command: ExplainCommand) -> Path:
    """A shard takes its share of the samples through each model."""
    plan = command.plan()
    chosen = choose_conditions(plan.suite, command.conditions)
    with _opened(command, plan, len(chosen)) as studies:
        for name, study in studies.items():
            study.record(chosen, command.part.positions(len(study.engine.plan.samples)), name)
    return studies[plan.suite.name].recorder.folder


@contextmanager
def _opened(command: ExplainCommand, whole: wb.Plan, conditions: int) -> Iterator[dict[str, Study]]:
    """A study for each model by its name, on as many samples as a t-SNE can show."""
    most = MOST_POINTS // (1 + conditions)
    plan = whole.limited(most)
    if len(plan.samples) < 2:
        raise wb.InputError("`explain` needs at least 2 samples. Give more, or raise --limit.")
    with ExitStack() as stack:
        first = stack.enter_context(open_study(command, plan, _MAPS))
        studies = {plan.suite.name: first}
        if command.against is not None:
            name, other = _second(command)
            engine = stack.enter_context(command.engine(without_scenarios(other.limited(most))))
            # Its samples and options are those of the first, so the model alone names its folder.
            key = engine.model_fingerprint or uuid.uuid4().hex
            folder = first.recorder.folder / f"second-{key[:10]}"
            opened = wb.Recorder.open(engine, folder, command.name, reuse=command.reuse)
            name = f"{name} (second)" if name in studies else name
            studies[name] = Study(stack.enter_context(opened))
        for name, study in studies.items():
            study.probe = _probe(name, study.engine, command.layer)
        yield studies


def _probe(name: str, engine: wb.Engine, layer: str | None) -> HiddenProbe | None:
    if engine.subject.memory:
        raise wb.InputError(
            f"`explain` shows what a model makes of one frame, and {name} also uses earlier ones."
        )
    with tools.blame(f"Watching the layers of {name} failed"):
        probe = HiddenProbe.find(engine.subject, engine.plan.scene(0), layer)
    if probe:
        tools.require("sklearn", "scikit-learn")
    return probe


def _second(command: ExplainCommand) -> tuple[str, wb.Plan]:
    """The second model's name, and the same samples for it."""
    against = command.against
    if not isinstance(against, str | Path):
        return "second model", wb.replaced(command, model=against).plan()
    if Path(against).suffix.lower() not in {"", ".yaml", ".yml", ".json"}:
        raise wb.InputError(
            f"--against {against}: give a suite whose `model` is the second one, not its weights."
        )
    name, document = Path(against).stem, wb.replaced(command, suite=against, set=[]).document()
    if not isinstance(document.get("model"), dict):
        raise wb.InputError(f"--against {against}: this suite has no `model`. Add one.")
    files = TypeAdapter(list[wb.ExistingPath]).validate_python(document.get("plugins") or [])
    second = wb.replaced(
        command,
        model=document["model"],
        plugins=[*command.plugins, *files],
        set=[change for change in command.set if not change.strip().startswith("model")],
    )
    return name, second.plan()


def _most_harmful(conditions: Sequence[wb.Condition], view: ModelView) -> list[wb.Condition]:
    return sorted(conditions, key=lambda condition: -view.points[condition.id].harm)[:_SHOWN]


def _write_maps(file: Path, result: Explanation) -> None:
    maps: dict[str, Any] = {
        f"model{number}_map{index}": saliency.heat
        for number, view in enumerate(result.models)
        for index, saliency in enumerate(view.maps)
    }
    buffer = io.BytesIO()
    np.savez_compressed(buffer, format=result.format, **maps)
    tools.write_file(file, buffer.getvalue())
