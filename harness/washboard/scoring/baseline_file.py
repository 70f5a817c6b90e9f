"""Writes a run to one file, which holds its records and sliced columns, and no local path."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa

from washboard.errors import InputError, Undefined
from washboard.manifest import PACKED_FORMAT, Manifest
from washboard.parts import write_sealed
from washboard.registry import Registry
from washboard.scoring.scorer import Scorer
from washboard.store import AGAINST_CLEAN, BRIGHTNESS, MEASURE, PACKED, StoredRun
from washboard.tools.files import readable, write_file
from washboard.tools.messages import blame

LARGEST_FILE = 100_000_000
"""GitHub refuses a larger file."""
_LEFT_OUT = {
    "gates",
    "allow_inconclusive",
    "early_stop",
    "baseline_name",
    "published_baseline",
    "condition_keys",
    "record_keys",
    "evaluations",
}


def save_baseline(
    run: StoredRun, file: Path, registry: Callable[[], Registry] | None = None
) -> None:
    """The same run gives the same bytes.

    A file that would be too large to commit is packed, if its task is in the `registry` and can.
    """
    if run.path.is_file():
        with readable(run.path):
            write_file(file, run.path.read_bytes())
        return
    manifest = _portable(run).model_dump_json()
    if registry:
        if write_sealed(file, _whole(run), {"washboard": manifest}, LARGEST_FILE):
            return
        wrapped = json.dumps({"format": PACKED_FORMAT, "manifest": json.loads(manifest)})
        with suppress(InputError, Undefined):
            write_sealed(file, _packed(Scorer.of(run, registry())), {"washboard": wrapped})
            return
    write_sealed(file, _whole(run), {"washboard": manifest})


def _portable(run: StoredRun) -> Manifest:
    slices = run.manifest.suite.get("slices", [])
    sliced = {entry["column"] for entry in slices}
    changes = {
        "suite": {"slices": slices} if slices else {},
        "conditions": [info.model_copy(update={"options": {}}) for info in run.manifest.conditions],
        "metadata": {name: column for name, column in run.metadata.items() if name in sliced},
    }
    return Manifest.model_validate(run.manifest.model_dump(exclude=_LEFT_OUT) | changes)


def _whole(run: StoredRun) -> Iterator[pa.Table]:
    """Each condition's rows."""
    count = len(run.manifest.samples)
    for index, condition in enumerate(run.manifest.conditions):
        table = run.table(index)
        place = {"position": np.arange(count), "condition": pa.repeat(condition.id, count)}
        names = sorted(set(table.column_names) - {BRIGHTNESS})
        yield pa.table(place | {name: table[name] for name in names})


def _packed(scorer: Scorer) -> Iterator[pa.Table]:
    """The same rows with only their measures. A condition's first row also has the packed rest."""
    for condition, whole in zip(scorer.conditions, _whole(scorer.run), strict=True):
        measures = [name for name in whole.column_names if name.startswith(MEASURE)]
        table = whole.select(["position", "condition", *measures])
        for prefix in ("", AGAINST_CLEAN):
            cells: list[bytes | None] = [None] * len(table)
            records = scorer.cells.prefixed(condition.id, scorer.task, prefix)
            if records.columns:
                with blame(f"The {scorer.task.name} task failed"):
                    cells[0] = scorer.task.pack(records, scorer.metrics)
                if cells[0] is None:
                    raise Undefined("the task cannot pack these records")
            table = table.append_column(prefix + PACKED, pa.array(cells, pa.binary()))
        yield table
