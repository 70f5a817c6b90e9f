"""Fills a run's folder with the records that it lacks."""

import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

from washboard.arrays import Array
from washboard.running.manifest import check_same_run
from washboard.running.parallel import in_parallel, progress_bar
from washboard.running.runner import Runner
from washboard.running.settings import Shard
from washboard.store import MANIFEST, RECORDS, Manifest, StoredRun, write_manifest, write_part
from washboard.tools.files import refuse_to_replace

Rows: TypeAlias = list[dict[str, Any]]
Unit: TypeAlias = tuple[range, Array]
"""Some samples, and which of their (condition, sample) records are missing."""

_FLUSH_SECONDS = 3
_OUTPUTS = ("results.json", "report.html", "summary.md", "scores.csv", "junit.xml", RECORDS)


def start(folder: Path, manifest: Manifest) -> None:
    """Begin a run in a folder, or confirm that it holds this very run."""
    if (folder / MANIFEST).exists():
        if (stored := StoredRun.open(folder)).parts:
            check_same_run(stored.manifest, manifest, folder)
    else:
        refuse_to_replace(folder, _OUTPUTS, "a run")
    write_manifest(folder, manifest)


def record(
    runner: Runner,
    folder: Path,
    shard: Shard | None = None,
    execute: Callable[[Sequence[Unit]], Generator[Rows, None, None]] | None = None,
) -> StoredRun:
    """Evaluate what a started folder lacks. `execute` does the units elsewhere than on threads."""
    shard = shard or Shard()
    missing = StoredRun.open(folder).rows < 0
    mine = runner.units(shard.positions(len(runner.plan.samples)))
    units = [(unit, lacking) for unit in mine if (lacking := missing[:, unit]).any()]
    total = len(missing) * sum(map(len, mine))
    done = total - sum(int(lacking.sum()) for _, lacking in units)
    settings = runner.settings
    if execute:
        batches = execute(units)
    else:
        batches = in_parallel(lambda unit: evaluate(runner, unit), units, settings.threads)
    unwritten: Rows = []
    flushed = time.monotonic()
    bar = progress_bar(runner.plan.suite.name, total, done=done, show=settings.progress)
    with bar as advance, closing(batches):
        try:
            for rows in batches:
                unwritten += rows
                advance(len(rows))
                if time.monotonic() - flushed > _FLUSH_SECONDS:
                    finished, unwritten, flushed = unwritten, [], time.monotonic()
                    write_part(folder, finished)
        finally:
            if unwritten:
                write_part(folder, unwritten)
    return StoredRun.open(folder)


def evaluate(runner: Runner, unit: Unit) -> Iterator[Rows]:
    """A unit's missing records, a batch at a time."""
    positions, missing = unit
    conditions = runner.plan.suite.conditions
    lacking = {condition.id: row for condition, row in zip(conditions, missing, strict=True)}
    batches = runner.outcomes(
        positions, conditions, wanted=lambda at, one: lacking[one.id][at - positions.start]
    )
    return map(runner.rows, batches)
