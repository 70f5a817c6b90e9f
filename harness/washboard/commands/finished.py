"""The commands on finished runs. None needs the model or the data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from washboard.api.metric import Metric, PublishedBaseline, Summary
from washboard.commands.declarations import Check, Report
from washboard.commands.folders import withdraw_verdict
from washboard.manifest import Manifest
from washboard.errors import InputError
from washboard.registry import Registry
from washboard.reports.files import chosen_reports, write_reports
from washboard.reports.pictures import keep_pictures
from washboard.running.engine import Engine
from washboard.scoring.baseline import Baseline, open_baseline, require_complete
from washboard.scoring.results import Results
from washboard.scoring.score import gated, score
from washboard.scoring.scorer import Scorer, registry_of
from washboard.scoring.verdicts import gates_in_force
from washboard.store import BASELINE, StoredRun, write_manifest
from washboard.suite.gates import Gate, gates_given, read_gates
from washboard.tools.files import claim

RunSource: TypeAlias = str | Path | Results


def report_again(command: Report) -> Results:
    stored = open_folder(command.source)
    with claim(stored.path):
        return publish(scorer_of(stored, registry_of(stored, command.plugins)), command.reports)


def check_run(command: Check) -> Results:
    """Gate a finished run, by the gates given or else its suite's, and update its reports."""
    withdraw_verdict(_path(command.source))
    if isinstance(command.gates, str | Path):
        gates = gates_given(command.gate, Path(command.gates))
    else:
        gates = [*gates_given(command.gate, None), *(command.gates or ())]
    stored, baseline, plugins = open_folder(command.source), command.baseline, command.plugins
    allow_inconclusive = command.allow_inconclusive
    require_complete(stored)
    registry, manifest = registry_of(stored, plugins), stored.manifest
    against = open_baseline(baseline, manifest, registry) if baseline else _own(stored, registry)
    declared = read_gates(gates or manifest.suite.get("gates", []))
    scorer = Scorer.of(stored, registry, against if isinstance(against, StoredRun) else None)
    for gate in declared if gates else ():
        gate.check_scale(scorer.metrics, registry.all(Summary))
    updated = with_gating(manifest, against, declared, allow_inconclusive, scorer.headline)
    if not baseline:
        updated.baseline_name = manifest.baseline_name
    scorer = replace(scorer, run=stored.with_manifest(updated))
    results = _results(scorer)
    if results.verdict is None:
        raise InputError(f"{stored.path} has no gates and no baseline. Give --baseline or --gate.")
    with claim(stored.path):
        attach(stored.path, against)
        write_manifest(stored.path, updated)
        write_reports(stored.path, results, chosen_reports(registry, command.reports))
    return results


def save_baseline(run: RunSource, out: str | Path) -> Path:
    stored, file = StoredRun.open(_path(run)), Path(out).expanduser()
    require_complete(stored)
    if file.exists():
        try:
            replaceable = file.is_file() and StoredRun.open(file).path == file
        except InputError:
            replaceable = False
        if not replaceable:
            raise InputError(f"{file} exists and is not a baseline file. Choose another name.")
    stored.save_as_baseline(file)
    return file


def with_gating(
    manifest: Manifest,
    against: Baseline | None,
    gates: Sequence[Gate] | None,
    allow_inconclusive: bool,
    headline: Metric,
) -> Manifest:
    """The manifest with its baseline and gates, which are checked before any long work."""
    paired = isinstance(against, StoredRun)
    if gates is not None and not manifest.shard:
        gates_in_force(gates, headline, has_baseline=paired, has_scenarios=True)
    gating = {
        "gates": None if gates is None or manifest.shard else list(gates),
        "allow_inconclusive": allow_inconclusive,
        "baseline_name": against.path.name if isinstance(against, StoredRun) else None,
        "published_baseline": against.name if isinstance(against, PublishedBaseline) else None,
    }
    return manifest.model_copy(update=gating)


def attach(folder: Path, against: Baseline | None) -> None:
    """Keep a copy of the baseline in the run, so that its report can always be drawn again."""
    if isinstance(against, StoredRun):
        against.save_as_baseline(folder / BASELINE)


def scorer_of(run: StoredRun, registry: Registry) -> Scorer:
    own = _own(run, registry) if run.complete else None
    return Scorer.of(run, registry, own if isinstance(own, StoredRun) else None)


def publish(scorer: Scorer, asked: Sequence[str], engine: Engine | None = None) -> Results:
    """Score, gate and write the reports. A partial run is shown, but gets no verdict."""
    results = _results(scorer) if scorer.run.complete else score(scorer)
    if engine:
        keep_pictures(engine, scorer, results)
    write_reports(scorer.run.path, results, chosen_reports(scorer.registry, asked))
    return results


def _results(scorer: Scorer) -> Results:
    name = scorer.run.manifest.published_baseline
    return gated(
        scorer, score(scorer, scorer.registry.get(PublishedBaseline, name)() if name else None)
    )


def _own(run: StoredRun, registry: Registry) -> Baseline | None:
    manifest = run.manifest
    source = run.path / BASELINE if manifest.baseline_name else manifest.published_baseline
    return open_baseline(source, manifest, registry) if source else None


def _path(run: RunSource) -> Path:
    return Path(str(run.folder if isinstance(run, Results) else run)).expanduser()


def open_folder(run: RunSource) -> StoredRun:
    if (stored := StoredRun.open(_path(run))).path.is_file():
        raise InputError(f"{stored.path} is a baseline file. Give a run's folder.")
    return stored
