"""`preview` and `export`: the perturbed images themselves."""

import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import Any, Unpack

import cv2

from washboard.arrays import Size
from washboard.commands.options import SuiteOptions, output_folder, prepare
from washboard.errors import InputError
from washboard.reports.page import Figure, Figures, Section, page
from washboard.running.parallel import progress_bar
from washboard.running.pictures import data_uri, thumbnail
from washboard.running.runner import Runner
from washboard.suite.conditions import Condition
from washboard.suite.gates import matching
from washboard.suite.suite import SuiteSource
from washboard.suite.writing import as_yaml
from washboard.tools.files import unwritable, write_file
from washboard.tools.fingerprint import digest_or_none
from washboard.tools.images import IMAGE_SUFFIXES, size_of
from washboard.tools.messages import blame

_PREVIEW_SIDE = 400
_PREVIEW_BYTES = 8_000_000
_EXPORT_CHUNK = 8


def preview(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    conditions: Sequence[str] = (),
    **options: Unpack[SuiteOptions],
) -> Path:
    """Write a contact sheet of the conditions with the moved labels drawn, for `limit` samples."""
    options["limit"] = options.get("limit") or 1
    with _opened(suite, conditions, options) as (runner, chosen):
        plan, task, sections = runner.plan, runner.subject.task, []
        budget = _PREVIEW_BYTES // (len(chosen) * len(plan.samples))
        for position, sample in enumerate(plan.ids):
            figures = []
            for condition, scene, label in runner.scenes(position, chosen):
                with blame(f"Drawing sample {sample} under {condition.id} failed"):
                    drawn = task.draw(*thumbnail(scene.pixels(), _PREVIEW_SIDE), label, None)
                    caption = f"{condition.id}  {task.caption(label, None)}".strip()
                figure = Figure(data_uri(drawn, budget), caption)
                figures.append((condition.name, figure))
            rows = [Figures([f for _, f in row]) for _, row in groupby(figures, lambda f: f[0])]
            sections.append(Section(f"Sample {sample}", rows))
    file = _folder(out, runner, chosen, "preview") / "preview.html"
    write_file(file, page(f"Preview of {plan.suite.name}", sections))
    return file


def export(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    conditions: Sequence[str] = (),
    **options: Unpack[SuiteOptions],
) -> dict[str, Path]:
    """Write each condition as PNG images, its labels, and a suite that reads them back.

    Returns each condition's suite. Float perturbations are rounded to 8 bits.
    """
    with _opened(suite, conditions, options) as (runner, chosen):
        root, names = _folder(out, runner, chosen, "export"), _file_names(runner.plan.ids)
        folders = {one.id: root / _safe(one.id) for one in chosen}
        if taken := [folder for folder in folders.values() if folder.exists()]:
            raise InputError(f"{taken[0]} exists. Use another --out, or delete it.")
        total, show = len(chosen) * len(names), runner.settings.progress
        with progress_bar("export", total, show=show) as advance:
            for condition in chosen:
                with _appearing_whole(folders[condition.id]) as folder:
                    _export(runner, condition, names, folder, advance)
    return {name: folder / "suite.yaml" for name, folder in folders.items()}


@contextmanager
def _opened(
    source: SuiteSource, patterns: Sequence[str], options: SuiteOptions
) -> Iterator[tuple[Runner, list[Condition]]]:
    plan, settings = prepare(source, options)
    known = {condition.id: condition for condition in plan.suite.conditions}
    wanted = {
        name for pattern in patterns or ["*"] for name in matching(pattern, known, "--condition")
    }
    chosen = [condition for name, condition in known.items() if name in wanted]
    scenario = tuple(condition for condition in chosen if condition.perturbation)
    plan = plan.with_suite(replace(plan.suite, scenarios={"chosen": scenario}))
    plan.check_files()
    with Runner.open(plan, settings, model_optional=True, tuned=False) as runner:
        yield runner, chosen


def _folder(out: str | Path | None, runner: Runner, chosen: list[Condition], what: str) -> Path:
    plan = runner.plan
    key = digest_or_none(plan.fingerprint, chosen, plan.suite.seed)
    return output_folder(out, f"{plan.suite.name}-{what}", key)


@contextmanager
def _appearing_whole(folder: Path) -> Iterator[Path]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
            (inner := Path(scratch) / "export").mkdir()
            yield inner
            shutil.move(inner, folder)
    except OSError as error:
        raise unwritable(folder, error) from error


def _export(
    runner: Runner,
    condition: Condition,
    names: list[str],
    folder: Path,
    advance: Callable[[int], None],
) -> None:
    def save(position: int) -> tuple[str, Size, Any]:
        ((_, scene, label),) = runner.scenes(position, [condition])
        file = folder / "images" / names[position]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(
            cv2.imencode(".png", cv2.cvtColor(scene.pixels(), cv2.COLOR_RGB2BGR))[1].data
        )
        return names[position], size_of(scene.image), label

    def saved() -> Iterator[tuple[str, Size, Any]]:
        chunk = _EXPORT_CHUNK * runner.settings.threads  # labels may be as large as images
        with ThreadPoolExecutor(runner.settings.threads) as pool:
            for start in range(0, len(names), chunk):
                for item in pool.map(save, range(start, min(start + chunk, len(names)))):
                    advance(1)
                    yield item

    document = runner.plan.suite.as_written()
    if runner.plan.labelled:
        document["dataset"] = runner.subject.task.export(folder, saved())
    else:
        list(saved())
        document["dataset"] = {"type": "images", "path": "images"}
    for key in ("scenarios", "gates", "baseline"):
        document.pop(key, None)
    document["description"] = f"{runner.plan.suite.name} under {condition.id}, as files."
    write_file(folder / "suite.yaml", as_yaml(document))


def _safe(name: str) -> str:
    """A relative path that stays inside its folder and is legal on every system."""
    parts = PurePosixPath(re.sub(r'[<>:"\\|?*\x00-\x1f]', "_", name)).parts
    return "/".join(re.sub(r"^\.", "_", part) for part in parts if part != "/")


def _file_names(ids: Sequence[str]) -> list[str]:
    paths = [PurePosixPath(_safe(name)) for name in ids]
    stems = [str(p.with_suffix("") if p.suffix.lower() in IMAGE_SUFFIXES else p) for p in paths]
    uses = Counter(stem.casefold() for stem in stems)
    return [f"{s}.png" if uses[s.casefold()] == 1 else f"{s}~{i}.png" for i, s in enumerate(stems)]
