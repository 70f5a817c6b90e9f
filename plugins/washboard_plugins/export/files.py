"""Writes each condition as PNG images, its labels, and a suite that reads them back."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import cv2

import washboard as wb
from washboard import tools

_SAMPLE = tools.Column("sample", "sample")
_STAMP = ".fingerprint"
_SAMPLES_PER_WORKER = 8  # at once, since labels may be as large as images


def export(
    engine: wb.Engine, conditions: Sequence[wb.Condition], root: Path, *, reuse: bool
) -> dict[str, Path]:
    """Return each condition's suite. A folder that holds these very pixels is left as it is."""
    folders = {condition.id: root / tools.safe_path(condition.id) for condition in conditions}
    stamps, pending = engine.fingerprints(), []
    for condition in conditions:
        folder, stamp = folders[condition.id], folders[condition.id] / _STAMP
        if folder.exists() and not (stamp.is_file() and stamp.read_text() == stamps[condition.id]):
            raise wb.InputError(f"{folder} exists. Use another --out, or delete it.")
        depends_on_model = condition.perturbation and condition.perturbation.may_ask_model
        if not folder.exists() or (depends_on_model and not (reuse or engine.self_contained)):
            pending.append(condition)
    total = len(pending) * len(engine.plan.samples)
    with tools.progress_bar("export", total, show=engine.settings.progress) as advance:
        for condition in pending:
            with _appearing_whole(folders[condition.id]) as folder:
                _export(engine, condition, folder, advance)
                (folder / _STAMP).write_text(stamps[condition.id])
    return {name: folder / "suite.yaml" for name, folder in folders.items()}


def listed_in(table: Path, plan: wb.Plan) -> list[int]:
    """The positions of the samples that a table names."""
    positions = set()
    for row in tools.read_table(table, {"sample": _SAMPLE}):
        # A report's tables put an apostrophe before text that a spreadsheet would run.
        name = row.cells["sample"]
        name = name if name in plan.positions else name.removeprefix("'")
        if name not in plan.positions:
            raise wb.InputError(f"{row.place}: the dataset has no sample {name}. Check the suite.")
        positions.add(plan.positions[name])
    if not positions:
        raise wb.InputError(f"{table} lists no samples.")
    return sorted(positions)


@contextmanager
def _appearing_whole(folder: Path) -> Iterator[Path]:
    with tools.explained(f"Cannot write {folder}", "Make room, then run this again.", (OSError,)):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder.parent) as scratch:
            inner = Path(scratch) / "export"
            inner.mkdir()
            yield inner
            shutil.rmtree(folder, ignore_errors=True)
            shutil.move(inner, folder)


def _export(
    engine: wb.Engine, condition: wb.Condition, folder: Path, advance: Callable[[int], None]
) -> None:
    plan, saved = engine.plan, _saved(engine, condition, folder / "images", advance)
    document = plan.suite.as_written()
    if plan.labelled:
        document["dataset"] = engine.subject.task.export(folder, saved)
    else:
        list(saved)
        document["dataset"] = {"type": "images", "path": "images"}
    for key in ("scenarios", "slices", "gates", "baseline"):
        document.pop(key, None)
    document["description"] = f"{plan.suite.name} under {condition.id}, as files."
    tools.write_file(folder / "suite.yaml", tools.as_yaml(document))


def _saved(
    engine: wb.Engine, condition: wb.Condition, folder: Path, advance: Callable[[int], None]
) -> Iterator[tuple[str, wb.Size, Any]]:
    """Save each image, and yield its name, size and label."""
    names = _file_names(engine.plan.ids)

    def save(positions: Sequence[int]) -> Iterator[tuple[int, wb.Size, Any]]:
        for outcome in engine.prepare(positions, [condition], keep_scenes=True):
            assert outcome.scene is not None
            bgr = cv2.cvtColor(outcome.scene.pixels(), cv2.COLOR_RGB2BGR)
            file = folder / names[outcome.position]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(cv2.imencode(".png", bgr)[1].data)
            yield outcome.position, tools.size_of(bgr), outcome.label

    def in_chunks() -> Iterator[tuple[int, wb.Size, Any]]:
        chunk = _SAMPLES_PER_WORKER * engine.workers
        for start in range(0, len(names), chunk):
            singly = [[position] for position in range(len(names))[start : start + chunk]]
            yield from sorted(
                tools.in_parallel(save, singly, engine.workers), key=lambda item: item[0]
            )

    in_order = engine.in_order(condition.perturbation)
    for position, size, label in save(range(len(names))) if in_order else in_chunks():
        advance(1)
        yield names[position], size, label


def _file_names(ids: Sequence[str]) -> list[str]:
    """A PNG's name for each id. Those that would clash, whatever their case, are numbered."""
    paths = [PurePosixPath(tools.safe_path(name)) for name in ids]
    stems = [
        str(path.with_suffix("") if path.suffix.lower() in tools.IMAGE_SUFFIXES else path)
        for path in paths
    ]
    uses = Counter(stem.casefold() for stem in stems)
    return [
        f"{stem}.png" if uses[stem.casefold()] == 1 else f"{stem}~{index}.png"
        for index, stem in enumerate(stems)
    ]
