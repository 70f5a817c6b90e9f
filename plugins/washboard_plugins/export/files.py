"""Writes each condition as PNG images, its labels, and a suite that reads them back."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import cv2

import washboard as wb
from washboard import tools
from washboard_plugins.export.commands import STAMP

_SAMPLE = tools.Column("sample", "sample")


def export(
    engine: wb.Engine, conditions: Sequence[wb.Condition], root: Path, *, reuse: bool
) -> dict[str, Path]:
    """Return each condition's suite. A folder that holds these very pixels is left as it is."""
    folders = {condition.id: root / tools.safe_path(condition.id) for condition in conditions}
    stamps, pending = engine.fingerprints(), []
    for condition in conditions:
        folder, stamp = folders[condition.id], folders[condition.id] / STAMP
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
                (folder / STAMP).write_text(stamps[condition.id])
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


@dataclass(frozen=True)
class _Frames:
    """Some samples under one condition: the part of the work that a worker takes."""

    condition: str
    positions: Sequence[int]

    def encoded(self, engine: wb.Engine) -> Iterator[tuple[int, bytes, wb.Size, Any]]:
        """Each sample's position, PNG file, size and label."""
        conditions = [known for known in engine.plan.suite.conditions if known.id == self.condition]
        for outcome in engine.prepare(self.positions, conditions, keep_scenes=True):
            assert outcome.scene is not None
            bgr = cv2.cvtColor(outcome.scene.pixels(), cv2.COLOR_RGB2BGR)
            png = cv2.imencode(".png", bgr)[1].tobytes()
            yield outcome.position, png, tools.size_of(bgr), outcome.label


def _saved(
    engine: wb.Engine, condition: wb.Condition, folder: Path, advance: Callable[[int], None]
) -> Iterator[tuple[str, wb.Size, Any]]:
    """Save each image, and yield its name, size and label in the dataset's order."""
    names = _file_names(engine.plan.ids)
    if engine.in_order(condition.perturbation):
        parts = [_Frames(condition.id, clip) for clip in engine.plan.clips.values()]
    else:
        parts = [_Frames(condition.id, [position]) for position in range(len(names))]
    ahead: dict[int, tuple[str, wb.Size, Any]] = {}
    yielded = 0
    with closing(engine.spread(_Frames.encoded, parts)) as frames:
        for position, png, size, label in frames:
            file = folder / names[position]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(png)
            advance(1)
            ahead[position] = names[position], size, label
            while yielded in ahead:
                yield ahead.pop(yielded)
                yielded += 1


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
