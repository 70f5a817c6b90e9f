"""What a run may be compared with, and on which of its samples and conditions."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from washboard.api.audit import CLEAN
from washboard.api.metric import PublishedBaseline
from washboard.errors import InputError
from washboard.manifest import Manifest, how_condition_differs
from washboard.registry import Registry
from washboard.results import Pairing, Results
from washboard.scoring.scorer import Scorer
from washboard.store import StoredRun
from washboard.tools.messages import abridge

Baseline: TypeAlias = StoredRun | PublishedBaseline
_REPLACE = "If the change is meant, replace the baseline with `washboard baseline --force`."


def open_baseline(source: str | Path | Results, manifest: Manifest, registry: Registry) -> Baseline:
    """A published baseline by name, or a stored one that pairs with this run sample by sample."""
    source = str(source.folder) if isinstance(source, Results) else source
    if published := registry.find(PublishedBaseline, source):
        headline = manifest.metrics[0]["type"]
        if headline != published.metric:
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
    difference = _mismatch(baseline.manifest, manifest) or _unserved_metrics(baseline, manifest)
    if difference:
        raise InputError(
            f"The baseline {baseline.path} cannot be compared with this run: {difference}. "
            f"{_REPLACE}"
        )


def require_complete(run: StoredRun) -> None:
    if not run.complete:
        fix = "Run it again to resume it, or merge its shards"
        raise InputError(
            f"{run.path} is partial: {len(run.finished)} of {len(run.manifest.samples)} samples are "
            f"finished. {'Run it again without --early-stop' if run.manifest.early_stop else fix}."
        )


def pairing(theirs: Manifest, ours: Manifest) -> Pairing:
    """How a run's samples and conditions differ from those of its baseline."""
    old, new = set(theirs.samples), set(ours.samples)
    changed = ours.changed_samples(theirs)
    old_conditions, new_conditions = (_condition_ids(side) for side in (theirs, ours))
    return Pairing(
        samples=len(old & new) - len(changed),
        added_samples=_without(ours.samples, old),
        removed_samples=_without(theirs.samples, new),
        changed_samples=changed,
        added_conditions=_without(new_conditions, old_conditions),
        removed_conditions=_without(old_conditions, new_conditions),
    )


def shared(runs: Sequence[StoredRun]) -> list[StoredRun]:
    """The runs on the samples and conditions that they all have, in the last one's order."""
    first, last = runs[0], runs[-1].manifest
    left_out_samples: set[str] = set()
    left_out_conditions: set[str] = set()
    for run in runs:
        require_pairing(first, run.manifest)
        require_pairing(run, last)
        differences = pairing(run.manifest, last)
        left_out_samples.update(differences.added_samples, differences.changed_samples)
        left_out_conditions.update(differences.added_conditions)
    samples = _without(last.samples, left_out_samples)
    if len(samples) < len(last.samples) / 2:
        raise InputError(
            f"Only {len(samples):,} of the last run's {len(last.samples):,} samples are in all of "
            "the runs. Compare fewer at a time."
        )
    conditions = _without(_condition_ids(last), left_out_conditions)
    return [run.narrowed(samples, conditions) for run in runs]


def require_same_truth(scorer: Scorer) -> None:
    """Refuse to compare scores on different objects or pixels: leaving some out raises a score."""
    if not scorer.baseline or not scorer.paired:
        return
    sides = [side.records(CLEAN) for side in (scorer.shared, scorer.paired)]
    if not all(records.columns for records in sides):
        return
    baseline_name = scorer.run.manifest.baseline_name or scorer.baseline.run.path
    refusal = f"The baseline {baseline_name} cannot be compared with this run"
    now, before = (records.task.label_settings() for records in sides)
    changed = [f"`{key}: {value}`" for key, value in before.items() if value != now.get(key, value)]
    if changed:
        raise InputError(f"{refusal}: its labels were read with {abridge(changed)}. {_REPLACE}")
    ours, theirs = (records.task.truth(records) for records in sides)
    differences = [
        f"{name} ({np.sum(theirs.get(name, 0)):,.0f} before, {np.sum(ours.get(name, 0)):,.0f} now)"
        for name in {**theirs, **ours}
        if not np.allclose(ours.get(name, 0), theirs.get(name, 0), rtol=1e-9)
    ]
    if differences:
        raise InputError(
            f"{refusal}: they score different objects or pixels of {abridge(differences, 4)}. A "
            "class that is lost, renamed or ignored is left out, which can raise the score. "
            f"Restore it, or pair it in the model's `class_map`. {_REPLACE}"
        )


def _mismatch(theirs: Manifest, ours: Manifest) -> str | None:
    if theirs.task["type"] != ours.task["type"]:
        return f"it is for another task, {theirs.task['type']}"
    if options := _changed_task_options(theirs, ours):
        return f"its task has another {abridge(f'`{option}`' for option in options)}"
    if theirs.seed != ours.seed:
        return f"its seed is {theirs.seed}, not {ours.seed}"
    if ours.against_clean and not theirs.against_clean:
        return "it was run without the metrics that need no labels"
    paired = pairing(theirs, ours)
    return _sample_mismatch(theirs, ours, paired) or _condition_mismatch(theirs, ours, paired)


def _unserved_metrics(baseline: StoredRun, ours: Manifest) -> str | None:
    """A packed baseline would give a wrong score by a metric that it was not packed for."""
    served = [entry | {"as": None} for entry in baseline.manifest.metrics]
    unserved = [entry for entry in ours.metrics if entry | {"as": None} not in served]
    if not baseline.packed or not unserved:
        return None
    names = abridge(entry.get("as") or entry["type"] for entry in unserved)
    return f"it was packed to stay small, and holds only what its own metrics need, not {names}"


def _sample_mismatch(theirs: Manifest, ours: Manifest, paired: Pairing) -> str | None:
    count = len(ours.samples)
    if not theirs.sample_keys or not ours.sample_keys:  # format 1 has one hash for all samples
        if theirs.samples != ours.samples:
            return (
                f"it is on other samples ({len(theirs.samples):,}, and this run has {count:,}), "
                "and a run of an earlier Washboard can only be compared as a whole"
            )
        if not theirs.fingerprints.data or theirs.fingerprints.data != ours.fingerprints.data:
            return "its images or labels are not the same"
    elif paired.samples < count / 2:
        causes = {
            "it lacks": paired.added_samples,
            "it has other images or labels for": paired.changed_samples,
        }
        listed = "; ".join(f"{cause} {abridge(ids, 3)}" for cause, ids in causes.items() if ids)
        return f"it shares only {paired.samples:,} of the run's {count:,} samples ({listed})"
    return None


def _condition_mismatch(theirs: Manifest, ours: Manifest, paired: Pairing) -> str | None:
    common = _without(_condition_ids(ours), set(paired.added_conditions))
    if paired.added_conditions and (len(common) < len(ours.conditions) / 2 or common == [CLEAN]):
        return (
            f"it shares only {len(common):,} of the run's {len(ours.conditions):,} conditions (it "
            f"lacks {abridge(paired.added_conditions)})"
        )
    differences = (how_condition_differs(theirs, ours, condition) for condition in common)
    return next(filter(None, differences), None)


def _condition_ids(manifest: Manifest) -> list[str]:
    return [condition.id for condition in manifest.conditions]


def _without(names: Iterable[str], others: Collection[str]) -> list[str]:
    return [name for name in names if name not in others]


def _changed_task_options(theirs: Manifest, ours: Manifest) -> list[str]:
    """An option that the task gained after the baseline was made counts only if the suite sets it."""
    written = ours.suite.get("task", {})
    return [
        key
        for key, value in ours.task.items()
        if key not in {"model", "dataset"}
        and (key in theirs.task or key in written)
        and value != theirs.task.get(key)
    ]
