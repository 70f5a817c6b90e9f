"""Labelled frames under conditions: each one's true score beside the predictors' signals."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from washboard.api.predictor import Predictor
from washboard.api.records import Records
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.monitoring.observer import Observer, signals_of
from washboard.running.manifest import fingerprints
from washboard.running.parallel import in_parallel, progress_bar
from washboard.running.runner import Outcome, Runner
from washboard.store import RECORDS
from washboard.suite.conditions import Condition
from washboard.tools.files import replacing
from washboard.tools.fingerprint import code_digest, digest
from washboard.tools.messages import blame, located


@dataclass(frozen=True, eq=False)
class Trials:
    """Columns: `position`, `sample`, `condition`, `score`, and `PREDICTOR.SIGNAL` for each signal."""

    columns: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["score"])

    def where(self, kept: Array) -> Self:
        return type(self)({name: column[kept] for name, column in self.columns.items()})

    def under(self, conditions: Sequence[Condition]) -> Self:
        return self.where(np.isin(self["condition"], [one.id for one in conditions]))

    def signals(self, predictor: Predictor) -> dict[str, Array]:
        prefix = f"{predictor.name}."
        return {n.removeprefix(prefix): c for n, c in self.columns.items() if n.startswith(prefix)}


@dataclass(frozen=True, eq=False)
class _Observing(Runner):
    observer: Observer = field(kw_only=True)
    predictors: Sequence[Predictor] = field(kw_only=True)

    def answer(self, batch: Sequence[Outcome]) -> None:
        for outcome in batch:
            outcome.prediction, seen = self.observer.observe(outcome.input)
            outcome.measures = {
                f"{predictor.name}.{name}": value
                for predictor in self.predictors
                for name, value in signals_of(predictor, seen).items()
            }

    def trial(self, outcome: Outcome) -> dict[str, Any]:
        task = self.subject.task
        with blame(f"Scoring {outcome} failed"), located(outcome):
            records = Records.from_rows(task, [task.record(outcome.prediction, outcome.label)])
            [score] = self.plan.metrics[0].per_sample(records)
        keys = {"sample": outcome.sample, "condition": outcome.condition.id}
        return {**keys, "score": float(score), **outcome.measures}


def gather(
    runner: Runner,
    observer: Observer,
    predictors: Sequence[Predictor],
    conditions_of: Callable[[int], Sequence[Condition]],
    folder: Path,
) -> Trials:
    """Take the frame at each position through its conditions.

    A finished frame is kept in a file that is named for all that decides it, so that a second
    call, even with another `--limit`, does only what is missing.
    """
    plan = runner.plan
    observing = _Observing(
        plan, runner.subject, runner.settings, observer=observer, predictors=predictors
    )
    plan.check_files()
    parts = [
        *fingerprints(runner, "").model_dump().values(),
        code_digest(predictors, plan.metrics[0]),
    ]
    decoder = observer.layers, dict(observer.decoder.state_dict())
    setup = (
        None
        if None in parts
        else digest(parts, plan.suite.seed, plan.metrics[0], predictors, decoder)
    )

    def frame(position: int) -> Iterator[int | tuple[int, pa.Table]]:
        conditions, sample = conditions_of(position), plan.take([position]).fingerprint
        name = setup and sample and digest(setup, sample, [one.id for one in conditions])
        file = folder / RECORDS / f"{name}.parquet"
        if name and (table := _kept(file)) is not None:
            yield len(table)
        else:
            rows: list[dict[str, Any]] = []
            for batch in observing.outcomes([position], conditions):
                rows += map(observing.trial, batch)
                yield len(batch)
            table = pa.Table.from_pylist(rows)
            if name:
                with replacing(file) as temporary:
                    pq.write_table(table, temporary)
        yield position, table.append_column("position", [np.full(len(table), position)])

    positions, tables = range(len(plan.samples)), {}
    total = sum(len(conditions_of(position)) for position in positions)
    bar = progress_bar(plan.suite.name, total, show=runner.settings.progress)
    with bar as advance, closing(in_parallel(frame, positions, runner.settings.threads)) as done:
        for result in done:
            if isinstance(result, int):
                advance(result)
            else:
                tables[result[0]] = result[1]
    table = pa.concat_tables(
        [tables[position] for position in positions], promote_options="default"
    )
    trials = Trials({name: table[name].to_numpy() for name in table.column_names})
    if not (scored := np.isfinite(trials["score"])).any():
        raise InputError(f"{plan.suite.dataset.place}: no frame has a score. Check its labels.")
    return trials.where(scored)


def _kept(file: Path) -> pa.Table | None:
    try:
        return pq.ParquetFile(file).read()
    except (OSError, pa.ArrowInvalid):
        return None


def apart(conditions: Sequence[Condition], others: Sequence[Condition]) -> list[Condition]:
    """`conditions`, renamed where one of `others` has the same id and another meaning."""
    taken = {one.id: one for one in others}
    return [
        one if taken.get(one.id, one) == one else replace(one, name=f"suite_{one.name}")
        for one in conditions
    ]
