"""`merge`: one run from its shards."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from washboard.api.metric import Metric
from washboard.commands.declarations import Merge
from washboard.commands.finished import (
    attach,
    open_folder,
    publish,
    scorer_of,
    with_gating,
)
from washboard.commands.folders import OUTPUTS, start, withdraw_verdict
from washboard.errors import InputError
from washboard.gallery import GALLERY, Gallery, Picture
from washboard.manifest import how_condition_differs
from washboard.results import Results
from washboard.running.ledger import Ledger
from washboard.running.replay import ELSEWHERE, REPLAY, first_disagreement, read_answers
from washboard.scoring.baseline import open_baseline
from washboard.scoring.scorer import registry_of
from washboard.store import RECORDS, StoredRun
from washboard.suite.gates import read_gates
from washboard.suite.sections import plugin_from
from washboard.tools.files import claim, refuse_to_replace, write_file
from washboard.tools.messages import abridge

_FINGERPRINTED = {
    "model": "the model or its options",
    "data": "the samples, images or labels",
    "conditions": "the conditions",
    "task": "the task's options, or which metrics need labels",
    "plugins": "the code of Washboard or a plugin",
}


def merge_shards(command: Merge) -> Results:
    shards, folder = [open_folder(run) for run in command.runs], command.out.expanduser()
    if folder.resolve() in {shard.path.resolve() for shard in shards}:
        raise InputError(f"{folder} is one of the shards. Use another --out.")
    withdraw_verdict(folder)
    baseline, gates, plugins = command.baseline, command.gates, command.plugins
    allow_inconclusive = command.allow_inconclusive
    _check(shards, command.reuse)
    registry = registry_of(shards[0], plugins)
    manifest = shards[0].manifest.model_copy(
        update={"shard": None, "evaluations": _evaluations(shards)}
    )
    source = baseline or (manifest.suite.get("baseline") if gates else None)
    against = open_baseline(source, manifest, registry) if source else None
    declared = read_gates(manifest.suite.get("gates", [])) if gates else None
    headline = plugin_from(registry, Metric, manifest.metrics[0])
    manifest = with_gating(manifest, against, declared, allow_inconclusive, headline)
    with claim(folder):
        _gather(shards, folder)
        start(folder, manifest)
        attach(folder, against)
        gallery = _joined([Gallery.of(shard.path) for shard in shards], headline)
        write_file(folder / GALLERY, gallery.model_dump_json())
        return publish(scorer_of(StoredRun.open(folder), registry), command.reports)


def _gather(shards: Sequence[StoredRun], folder: Path) -> None:
    """The shards' records take the place of any that the folder has of the same model."""
    model, before = shards[0].manifest.fingerprints.model, Ledger.read(folder)
    if before is None or before.command != "run":
        refuse_to_replace(folder, (*OUTPUTS, RECORDS, REPLAY), "from `merge`")
    elif before.model is None or before.model != model:
        raise InputError(f"{folder} holds another run: the model changed. {ELSEWHERE}")
    Ledger(command="run", model=model, finished=True).write(folder)
    for name in (RECORDS, REPLAY):
        shutil.rmtree(folder / name, ignore_errors=True)
        for shard in shards:
            for part in shard.path.glob(f"{name}/*.parquet"):
                write_file(folder / name / part.name, part.read_bytes())


def _evaluations(shards: Sequence[StoredRun]) -> dict[str, int]:
    counts = [shard.manifest.evaluations for shard in shards]
    return {key: sum(count.get(key, 0) for count in counts) for key in counts[0]}


def _difference(first: StoredRun, shard: StoredRun, trusted: bool) -> str | None:
    """Why two shards cannot be of one run."""
    ours, theirs = first.manifest, shard.manifest
    if ours.seed != theirs.seed:
        return "the seed changed"
    for key, what in _FINGERPRINTED.items():
        hashes = getattr(ours.fingerprints, key), getattr(theirs.fingerprints, key)
        if hashes[0] != hashes[1]:
            return f"{what} changed"
        if hashes[0] is None and not (trusted and key == "model"):
            return f"{what} cannot be fingerprinted"
    if (ours.record_keys, ours.condition_keys) != (theirs.record_keys, theirs.condition_keys):
        return "the samples' metadata, a default option or the format changed"
    for condition in ours.conditions:
        if difference := how_condition_differs(ours, theirs, condition.id):
            return difference
    if trusted:
        return None
    witness = first_disagreement(read_answers(first.path), read_answers(shard.path))
    return witness and (
        f"their models answer differently, as for sample {witness.sample} under "
        f"{witness.condition}. If that is only chance or rounding, add --reuse"
    )


def _check(shards: Sequence[StoredRun], trusted: bool) -> None:
    if not shards:
        raise InputError("Give the shards' folders to merge.")
    first = shards[0]
    seen = np.zeros_like(first.rows, bool)
    for shard in shards:
        if difference := _difference(first, shard, trusted):
            raise InputError(f"{shard.path} and {first.path} are not of one run: {difference}.")
        if (seen & (shard.rows >= 0)).any():
            raise InputError(
                f"{shard.path} repeats samples of another shard. Give each shard once."
            )
        seen |= shard.rows >= 0
    if not seen.all():
        given = dict(shard.manifest.shard or (1, 1) for shard in shards)
        count = max(given.values())
        absent = [f"{index}/{count}" for index in range(1, count + 1) if index not in given]
        cause = f"Add shard {abridge(absent)}" if absent else "Resume the unfinished shards"
        raise InputError(f"{int((~seen.all(axis=0)).sum())} samples are missing. {cause}.")


def _joined(galleries: Sequence[Gallery], headline: Metric) -> Gallery:
    """The first shard's examples, with the worst pictures of them all."""
    clean = {sample: picture for gallery in galleries for sample, picture in gallery.clean.items()}
    sign = 1 if headline.higher_is_better else -1

    def gain(picture: Picture) -> tuple[float, float]:
        score = -np.inf if picture.score is None else sign * picture.score
        return score - sign * (clean[picture.sample].score or 0), score

    joined = galleries[0].model_copy(deep=True)
    for name, pictures in joined.conditions.items():
        offers = [g.conditions[name].worst for g in galleries if name in g.conditions]
        ranked = sorted((picture for offer in offers for picture in offer), key=gain)
        pictures.worst = ranked[: max(map(len, offers))]
    shown = [picture for p in joined.conditions.values() for picture in (p.example, *p.worst)]
    joined.clean = {picture.sample: clean[picture.sample] for picture in shown}
    return joined
