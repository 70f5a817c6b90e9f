"""Keeps the model's answers on a few samples under each condition, to ask for them again.

No fingerprint covers all that code can read, so this is what shows that a folder's records are
from the model at hand.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.perturbation import Perturbation
from washboard.api.task import EpisodeTask
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.inference.repeatability import numbers_in
from washboard.manifest import Manifest
from washboard.parts import read_sealed, write_part
from washboard.running.engine import Engine
from washboard.running.units import Rows, Unit, divide
from washboard.store import as_numbers, keyer
from washboard.tools.files import readable
from washboard.tools.parallel import in_parallel

REPLAY = "replay"
ELSEWHERE = "Use another --out, or delete it."
_ANSWER = "replay.answer"
_VALUES = 256
_FRAMES_OF_A_CLIP = 3


class Witness(NamedTuple):
    """A sample under a condition, by the keys of its record."""

    condition_key: int
    sample_key: int
    condition: str
    sample: str


Answers: TypeAlias = dict[Witness, Array]


@dataclass(eq=False)
class Replay:
    folder: Path
    reuse: bool
    """The user's word that the model is unchanged. Only a plainly different one overrules it."""
    _vouched: set[str] = field(default_factory=set)
    """The keys of the conditions whose stored answers are known to be this model's."""

    def check(self, engine: Engine, manifest: Manifest, used: Array, recorded: Array) -> None:
        """Refuse unless the model gives its stored answers again under each condition in use.

        `used` and `recorded` count the samples that each condition needs, and that it already has.
        """
        keys, numbers = manifest.condition_keys, as_numbers(manifest.condition_keys).tolist()
        unchecked = {
            numbers[at]: at for at in np.flatnonzero(used).tolist() if keys[at] not in self._vouched
        }
        in_folder = read_answers(self.folder) if unchecked else {}
        stored = {
            witness: answer
            for witness, answer in in_folder.items()
            if witness.condition_key in unchecked
        }
        witnesses, cells = _still_there(engine, stored, unchecked)
        asked_before = {witness.condition_key for witness in stored}
        trusted = self.reuse or engine.self_contained
        for number, at in unchecked.items():
            if cells[at].any():
                self._vouched.add(keys[at])
            elif (recorded[at] or number in asked_before) and not trusted:
                raise InputError(
                    f"{self.folder} cannot be resumed, because the samples that would show the "
                    f"model to be unchanged have changed. If it is, add --reuse. {ELSEWHERE}"
                )
        if self.reuse:  # then only `clean` is asked again, and only if its answers can repeat
            cells[1:] = False
            cells[0] &= engine.repeatable
        plan = witnesses.plan
        theirs = manifest.model_copy(update={"samples": plan.ids, "record_keys": plan.record_keys})
        answers = _answers(_one_by_one(witnesses, cells), theirs)
        witness = first_disagreement(answers, stored)
        if witness:
            way_past = "" if witness.condition == CLEAN else "If it is unchanged, add --reuse. "
            raise InputError(
                f"{self.folder} holds another run: the model no longer gives the same answers, as "
                f"for sample {witness.sample} under {witness.condition}. {way_past}{ELSEWHERE}"
            )

    def add_witnesses(self, engine: Engine, manifest: Manifest, missing: Array) -> Rows:
        """Store answers for each new condition. Return those that fill cells of `missing`."""
        conditions, cells = engine.plan.suite.conditions, np.zeros_like(missing)
        for at, condition in enumerate(conditions):
            if missing[at].any() and manifest.condition_keys[at] not in self._vouched:
                # Shards all ask about the same samples, so that `merge` can compare them.
                candidates = np.flatnonzero(missing[at] | bool(manifest.shard))
                cells[at, _witnesses(engine, condition.perturbation, candidates)] = True
        rows = _one_by_one(engine, cells)
        if rows:
            answers = _answers(rows, manifest).items()
            stored = [{**witness._asdict(), "answer": answer} for witness, answer in answers]
            write_part(self.folder / REPLAY, stored, manifest.versions)
        self._vouched.update(
            manifest.condition_keys[at] for at in np.flatnonzero(cells.any(axis=1))
        )
        if isinstance(engine.subject.task, EpisodeTask):  # only a first frame was asked about
            return []
        index = {condition.id: at for at, condition in enumerate(conditions)}
        records = []
        for row in rows:
            cell = index[row["condition"]], engine.plan.positions[row["sample"]]
            if missing[cell]:
                missing[cell] = False
                records.append({name: value for name, value in row.items() if name != _ANSWER})
        return records


def _witnesses(engine: Engine, perturbation: Perturbation | None, candidates: Array) -> Array:
    """Choose two samples far apart. An attack gets one, and a clip need not be followed far."""
    if perturbation and perturbation.adversarial:
        return candidates[:1]
    if engine.in_order(perturbation):
        return candidates[:_FRAMES_OF_A_CLIP]
    return candidates[[0, len(candidates) // 2]]


def _still_there(engine: Engine, stored: Answers, rows: Mapping[int, int]) -> tuple[Engine, Array]:
    """An engine on the witnesses that the dataset still has, whatever --limit says, and their cells."""
    whole = engine.plan.whole()
    samples = {witness.sample for witness in stored} & whole.positions.keys()
    present = sorted(whole.positions[sample] for sample in samples)
    plan = replace(whole.take(present), suite=engine.plan.suite)
    columns = {key: at for at, key in enumerate(as_numbers(plan.record_keys).tolist())}
    cells = np.zeros((len(plan.suite.conditions), len(present)), bool)
    for witness in stored:
        if witness.sample_key in columns:
            cells[rows[witness.condition_key], columns[witness.sample_key]] = True
    return replace(engine, plan=plan), cells


def _one_by_one(engine: Engine, cells: Array) -> Rows:
    """Make records with their answers, in batches of one, whose rounding no setting can change."""
    alone = replace(engine, batches=replace(engine.batches, size=1))

    def answered(unit: Unit) -> Iterator[dict[str, Any]]:
        for batch in unit.outcomes(alone):
            yield alone.rows(batch)[0] | {_ANSWER: _answer(batch[0].prediction)}

    rows = in_parallel(answered, divide(alone, cells), engine.workers) if cells.any() else []
    return sorted(
        rows, key=lambda row: (row["condition"] != CLEAN, row["condition"], row["sample"])
    )


def _answers(rows: Rows, manifest: Manifest) -> Answers:
    return {_witness(row): row[_ANSWER] for row in map(keyer(manifest), rows)}


def read_answers(folder: Path) -> Answers:
    answers = {}
    for part in sorted(folder.glob(f"{REPLAY}/*.parquet")):
        with readable(part):
            for row in read_sealed(part).read().to_pylist():
                answers[_witness(row)] = np.array(row["answer"], np.float64)
    return answers


def _witness(row: Mapping[str, Any]) -> Witness:
    return Witness(*(row[name] for name in Witness._fields))


def _answer(prediction: Any) -> Array:
    """A few of a prediction's numbers, spread evenly over it."""
    values = numbers_in(prediction).astype(np.float64)
    count = min(len(values), _VALUES)
    return values[np.linspace(0, len(values) - 1, count).astype(int)]


def first_disagreement(ours: Answers, theirs: Answers) -> Witness | None:
    """The first witness that both have, and answer differently."""
    for witness, answer in ours.items():
        if witness in theirs and not _alike(answer, theirs[witness]):
            return witness
    return None


def _alike(answer: Array, other: Array) -> bool:
    if answer.shape != other.shape:
        return False
    # Another processor rounds differently, which can flip a rare close call.
    differing = ~np.isclose(answer, other, rtol=1e-4, atol=1e-4, equal_nan=True)
    return bool(differing.sum() <= len(answer) // 200)
