"""`baseline`, which writes a run to one file unless that would lower the bar."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from washboard.commands.declarations import Baseline, Run
from washboard.commands.finished import path_of
from washboard.errors import InputError, WashboardError
from washboard.registry import Registry
from washboard.results import GateResult, Results
from washboard.scoring.baseline import (
    pairing,
    require_complete,
    require_pairing,
    require_same_truth,
)
from washboard.scoring.baseline_file import save_baseline
from washboard.scoring.checks import subjects_of
from washboard.scoring.scorer import Scorer, registry_of
from washboard.scoring.verdicts import judge
from washboard.store import StoredRun
from washboard.suite.gates import Gate, read_gates

_MOST_SHOWN = 10


class Regression(WashboardError):
    """A model is worse than the baseline that it would replace."""

    exit_code = 1


def write_baseline(command: Baseline) -> Path:
    source, file = command.suite, command.out
    finished = isinstance(source, Results) or (
        isinstance(source, str | Path) and Path(source).expanduser().is_dir()
    )
    if file is None and finished:
        raise InputError("Name the baseline file with --out, such as baseline.parquet.")
    named = file or command.plan().suite.baseline
    if not isinstance(named, Path):
        raise InputError("Give --out, or add `baseline: baseline.parquet` to the suite.")
    file = named.expanduser()
    old = _baseline_at(file)
    if not finished:
        source = Run(gates=False, **command.shared_options()).run()
    run = StoredRun.open(path_of(source))
    require_complete(run)
    if old and not command.force:
        _require_no_worse(run, old, registry_of(run, command.plugins))
    save_baseline(run, file, lambda: registry_of(run, command.plugins))
    return file


def _baseline_at(file: Path) -> StoredRun | None:
    """The baseline that the file holds now. Anything else there is never replaced."""
    if not file.exists():
        return None
    with suppress(InputError):
        old = StoredRun.open(file)
        if old.path.is_file():  # and not a run's folder, or a report in one
            return old
    raise InputError(f"{file} exists and is not a baseline file. Choose another name.")


def _require_no_worse(run: StoredRun, old: StoredRun, registry: Registry) -> None:
    require_pairing(old, run.manifest)
    anyway = f"To replace it anyway: washboard baseline {run.path} --out {old.path} --force"
    shared = pairing(old.manifest, run.manifest)
    if (
        len(shared.removed_samples) > len(old.manifest.samples) / 2
        or len(shared.removed_conditions) > len(old.manifest.conditions) / 2
    ):
        raise InputError(
            f"This run has under half of what {old.path} holds. {' '.join(shared.sentences())} "
            f"{anyway}"
        )
    if worse := list(_worsened(run, old, registry)):
        lines = [f"- {message}" for message in worse[:_MOST_SHOWN]]
        if len(worse) > _MOST_SHOWN:
            lines.append(f"- and {len(worse) - _MOST_SHOWN:,} more")
        heading = f"{old.path} is left as it was, because this model is worse:"
        raise Regression("\n".join([heading, *lines, anyway]))


def _worsened(run: StoredRun, old: StoredRun, registry: Registry) -> Iterator[str]:
    """What each gate on the baseline says of a drop beyond its tolerance, the largest first."""
    scorer = Scorer.of(run, registry, old)
    require_same_truth(scorer)
    gates = [
        gate.model_copy(update={"min": None, "max": None})
        for gate in read_gates(run.manifest.suite.get("gates", []))
        if gate.max_drop is not None and _is_comparable(scorer, gate)
    ]
    if not gates and scorer.headline.unit != "%":  # which has no default tolerance
        gates = [Gate(max_drop=0)]
    gated = run.with_manifest(run.manifest.model_copy(update={"gates": gates}))
    for result in sorted(judge(replace(scorer, run=gated)), key=_drop, reverse=True):
        beyond = result.status == "inconclusive" and _drop(result) > (result.tolerance or 0)
        if beyond or result.status == "failed":
            yield result.message


def _is_comparable(scorer: Scorer, gate: Gate) -> bool:
    """A gate on new conditions is a reason to update the baseline, and must not prevent it."""
    return any(scorer.compared(subject.conditions) for subject in subjects_of(scorer, gate))


def _drop(result: GateResult) -> float:
    return (result.drop.value or 0) if result.drop else 0
