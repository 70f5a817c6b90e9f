"""`merge`: one run from its shards."""

from collections.abc import Sequence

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
from washboard.errors import InputError
from washboard.gallery import GALLERY, Gallery, Picture
from washboard.running.manifest import how_runs_differ
from washboard.running.recording import start
from washboard.scoring.baseline import open_baseline
from washboard.scoring.results import Results
from washboard.scoring.scorer import registry_of
from washboard.store import RECORDS, StoredRun
from washboard.suite.gates import read_gates
from washboard.suite.sections import plugin_from
from washboard.tools.files import claim, write_file
from washboard.tools.messages import abridge


def merge_shards(command: Merge) -> Results:
    shards, folder = [open_folder(run) for run in command.runs], command.out.expanduser()
    baseline, gates, plugins = command.baseline, command.gates, command.plugins
    allow_inconclusive = command.allow_inconclusive
    _check(shards)
    if folder.resolve() in {shard.path.resolve() for shard in shards}:
        raise InputError(f"{folder} is one of the shards. Use another --out.")
    registry = registry_of(shards[0], plugins)
    manifest = shards[0].manifest.model_copy(update={"shard": None})
    source = baseline or (manifest.suite.get("baseline") if gates else None)
    against = open_baseline(source, manifest, registry) if source else None
    declared = read_gates(manifest.suite.get("gates", [])) if gates else None
    headline = plugin_from(registry, Metric, manifest.metrics[0])
    manifest = with_gating(manifest, against, declared, allow_inconclusive, headline)
    with claim(folder):
        start(folder, manifest)
        for part in (part for shard in shards for part in shard.parts):
            write_file(folder / RECORDS / part.name, part.read_bytes())
        attach(folder, against)
        gallery = _joined([Gallery.of(shard.path) for shard in shards], headline)
        write_file(folder / GALLERY, gallery.model_dump_json())
        return publish(scorer_of(StoredRun.open(folder), registry))


def _check(shards: Sequence[StoredRun]) -> None:
    if not shards:
        raise InputError("Give the shards' folders to merge.")
    first = shards[0]
    seen = np.zeros_like(first.rows, bool)
    for shard in shards:
        if difference := how_runs_differ(first.manifest, shard.manifest):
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
    clean = {sample: one for gallery in galleries for sample, one in gallery.clean.items()}
    sign = 1 if headline.higher_is_better else -1

    def gain(picture: Picture) -> tuple[float, float]:
        score = -np.inf if picture.score is None else sign * picture.score
        return score - sign * (clean[picture.sample].score or 0), score

    joined = galleries[0].model_copy(deep=True)
    for name, pictures in joined.conditions.items():
        offers = [g.conditions[name].worst for g in galleries if name in g.conditions]
        ranked = sorted((one for offer in offers for one in offer), key=gain)
        pictures.worst = ranked[: max(map(len, offers))]
    shown = [one for p in joined.conditions.values() for one in (p.example, *p.worst)]
    joined.clean = {picture.sample: clean[picture.sample] for picture in shown}
    return joined
