"""`explain`."""

import io
import math
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from washboard.analysis.explain import (
    MOST_POINTS,
    Explanation,
    ModelView,
    choose_conditions,
    saliency_maps,
    view_model,
)
from washboard.analysis.study import Study
from washboard.api.options import locate
from washboard.commands.analysing import open_model, open_study, require_between, write_analysis
from washboard.commands.options import SuiteOptions, prepare
from washboard.errors import InputError
from washboard.plan import Plan
from washboard.reports.explain import explain_page
from washboard.suite.conditions import Condition
from washboard.suite.document import find_suite, inherit, read_yaml
from washboard.suite.suite import SuiteSource
from washboard.tools.files import write_file
from washboard.tools.messages import blame, require

_MAPS = "saliency.npz"
_SHOWN = 4


def explain(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    against: Any = None,
    layer: str | None = None,
    conditions: Sequence[str] = (),
    frames: int = 3,
    **options: Unpack[SuiteOptions],
) -> Explanation:
    """Draw saliency maps and a t-SNE of the last hidden layer, or of `layer`. Resumes in `out`.

    `against` is a second model: the path of a suite that has it, or anything that `model` takes.
    `conditions` are ids or patterns; by default, the middle level of each perturbation.
    """
    from washboard.analysis.hidden import HiddenProbe

    require_between("--frames", frames, 1, 12)
    whole, settings = prepare(suite, options)
    chosen = choose_conditions(
        whole.suite, [conditions] if isinstance(conditions, str) else conditions
    )
    most = MOST_POINTS // (1 + len(chosen))
    plan = whole.limited(most)
    if len(plan.samples) < 2:
        raise InputError("`explain` needs at least 2 samples. Give more, or raise --limit.")
    with ExitStack() as stack:
        first = stack.enter_context(open_study("explain", plan, settings, out, _MAPS))
        studies = {plan.suite.name: first}
        if against is not None:
            name, other = _second(suite, against, options)
            runner = stack.enter_context(open_model(other.limited(most), settings))
            studies[f"{name} (second)" if name in studies else name] = Study(runner, first.folder)
        for name, study in studies.items():
            with blame(f"Watching the layers of {name} failed"):
                study.probe = HiddenProbe.find(study.runner.subject, plan.scene(0), layer)
            if study.probe:
                require("sklearn", "scikit-learn")
        views = [view_model(name, study, chosen) for name, study in studies.items()]
        shown = _most_harmful(chosen, views[0])
        for view, study in zip(views, studies.values(), strict=True):
            view.maps = saliency_maps(study, shown, frames)
        folder = first.folder.parent
        result = Explanation(
            clean=first.clean_results, folder=folder, available=len(whole.samples), models=views
        )
        _write_maps(folder / _MAPS, result)
        write_analysis(folder, result, explain_page(result))
    return result


def _second(suite: SuiteSource, against: Any, options: SuiteOptions) -> tuple[str, Plan]:
    """The second model's name, and the same samples for it."""
    if not isinstance(against, str | Path):
        return "second model", prepare(suite, options | {"model": against})[0]
    file = find_suite(against)
    if file.suffix.lower() not in {".yaml", ".yml", ".json"}:
        raise InputError(
            f"--against {against}: give a suite whose `model` is the second one, not its weights."
        )
    document = inherit(read_yaml(file), (file,))
    if not isinstance(document.get("model"), dict):
        raise InputError(f"--against {against}: this suite has no `model`. Add one.")
    changes: SuiteOptions = {
        "model": document["model"],
        "plugins": [*options.get("plugins", ()), *map(locate, document.get("plugins") or ())],
        "set": [one for one in options.get("set", ()) if not one.strip().startswith("model")],
    }
    return file.stem, prepare(suite, options | changes)[0]


def _most_harmful(conditions: Sequence[Condition], view: ModelView) -> list[Condition]:
    def harm(condition: Condition) -> float:
        drop = view.points[condition.id].drop.value
        return math.inf if drop is None else drop

    return sorted(conditions, key=harm, reverse=True)[:_SHOWN]


def _write_maps(file: Path, result: Explanation) -> None:
    maps: dict[str, Any] = {
        f"model{number}_map{index}": one.heat
        for number, view in enumerate(result.models)
        for index, one in enumerate(view.maps)
    }
    np.savez_compressed(buffer := io.BytesIO(), format=result.format, **maps)
    write_file(file, buffer.getvalue())
