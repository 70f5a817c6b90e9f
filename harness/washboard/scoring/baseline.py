"""What a run may be compared with."""

from pathlib import Path
from typing import TypeAlias

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.metric import PublishedBaseline
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.results import Results
from washboard.scoring.scorer import Scorer
from washboard.store import Manifest, StoredRun
from washboard.tools.messages import abridge

Baseline: TypeAlias = StoredRun | PublishedBaseline


def open_baseline(source: str | Path | Results, manifest: Manifest, registry: Registry) -> Baseline:
    """A published baseline by name, or a stored one that pairs with this run sample by sample."""
    source = str(source.folder) if isinstance(source, Results) else source
    if published := registry.find(PublishedBaseline, source):
        if (headline := manifest.metrics[0]["type"]) != published.metric:
            raise InputError(
                f"The baseline {source} is for {published.metric}, not {headline}. "
                f"Put {published.metric} first in `metrics`."
            )
        return published()
    if not Path(source).expanduser().exists():
        raise InputError(
            f"The baseline {source} does not exist. Check the path, or make it with "
            "`washboard baseline SUITE`."
        )
    baseline = StoredRun.open(Path(source).expanduser())
    require_pairing(baseline, manifest)
    return baseline


def require_pairing(baseline: StoredRun, manifest: Manifest) -> None:
    require_complete(baseline)
    if difference := _mismatch(baseline.manifest, manifest):
        raise InputError(
            f"The baseline {baseline.path} cannot be compared with this run: {difference}. Run both with "
            "the same suite and --limit, or update it with `washboard baseline`."
        )


def require_complete(run: StoredRun) -> None:
    if not run.complete:
        raise InputError(
            f"{run.path} is partial: {len(run.finished)} of {len(run.manifest.samples)} samples are "
            "finished. Run it again to resume it, or merge its shards."
        )


def require_same_truth(scorer: Scorer) -> None:
    """Refuse to compare scores on different objects or pixels: leaving some out raises a score."""
    if not scorer.paired:
        return
    sides = [side.records(CLEAN) for side in (scorer.shared, scorer.paired)]
    if not all(records.columns for records in sides):
        return
    ours, theirs = (records.task.truth(records) for records in sides)
    differences = [
        f"{name} ({np.sum(theirs.get(name, 0)):,.0f} before, {np.sum(ours.get(name, 0)):,.0f} now)"
        for name in {**theirs, **ours}
        if not np.allclose(ours.get(name, 0), theirs.get(name, 0), rtol=1e-9)
    ]
    if differences:
        raise InputError(
            f"The baseline {scorer.run.manifest.baseline_name} cannot be compared with this run: "
            f"they score different objects or pixels of {abridge(differences, 4)}. A class that is "
            "lost, renamed or ignored is left out, which can raise the score. Restore it, or pair "
            "it in the model's `class_map`. If the change is meant, run `washboard baseline --force`."
        )


def _mismatch(theirs: Manifest, ours: Manifest) -> str | None:
    if _task_options(theirs) != _task_options(ours):
        return "it is for another task, or other options of it"
    if theirs.samples != ours.samples:
        return (
            f"it is on other samples ({len(theirs.samples)}, and this run has {len(ours.samples)})"
        )
    if not theirs.fingerprints.data or theirs.fingerprints.data != ours.fingerprints.data:
        return "its images or labels are not the same"
    if unshared := {one.id for one in theirs.conditions} ^ {one.id for one in ours.conditions}:
        return f"only one of them has the conditions {abridge(sorted(unshared))}"
    if not theirs.fingerprints.conditions or (
        theirs.fingerprints.conditions != ours.fingerprints.conditions
    ):
        return "its conditions have other options or strengths"
    if theirs.seed != ours.seed:
        return f"its seed is {theirs.seed}, not {ours.seed}"
    if ours.against_clean and not theirs.against_clean:
        return "it was run without the metrics that need no labels"
    return None


def _task_options(manifest: Manifest) -> dict[str, object]:
    return {key: value for key, value in manifest.task.items() if key not in {"model", "dataset"}}
