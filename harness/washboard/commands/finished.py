"""The commands on finished runs. None needs the model or the data."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from washboard.api.metric import Metric, PublishedBaseline, Summary
from washboard.commands.declarations import Check, Report
from washboard.commands.folders import withdraw_verdict
from washboard.errors import InputError
from washboard.manifest import Manifest
from washboard.registry import Registry
from washboard.reports.files import chosen_reports, write_reports
from washboard.reports.pictures import keep_pictures
from washboard.results import Results
from washboard.running.engine import Engine
from washboard.scoring.baseline import Baseline, open_baseline, require_complete
from washboard.scoring.baseline_file import save_baseline
from washboard.scoring.checks import require_judgeable
from washboard.scoring.score import score
from washboard.scoring.scorer import Scorer, registry_of
from washboard.scoring.verdicts import gated
from washboard.store import BASELINE, StoredRun, write_manifest
from washboard.suite.gates import Gate, entry_given, gates_given, read_gates
from washboard.suite.slices import read_slices
from washboard.tools.files import claim

RunSource: TypeAlias = str | Path | Results


def report_again(command: Report) -> Results:
    run = open_folder(command.source)
    if command.slices:
        given = [
            entry_given(entry, "--slice") if isinstance(entry, str) and ":" in entry else entry
            for entry in command.slices
        ]
        slices = read_slices([*run.manifest.suite.get("slices", []), *given])
        suite = run.manifest.suite | {"slices": [declared.as_written() for declared in slices]}
        run = run.with_manifest(run.manifest.model_copy(update={"suite": suite}))
    with claim(run.path):
        results = publish(scorer_of(run, registry_of(run, command.plugins)), command.reports)
        if command.slices:
            write_manifest(run.path, run.manifest)
    return results


def check_run(command: Check) -> Results:
    """Gate a finished run, by the gates given or else its suite's, and update its reports."""
    withdraw_verdict(path_of(command.source))
    if isinstance(command.gates, str | Path):
        given = gates_given(command.gate, Path(command.gates))
    else:
        given = [*gates_given(command.gate, None), *(command.gates or ())]
    run = open_folder(command.source)
    if not run.manifest.early_stop:
        require_complete(run)
    registry = registry_of(run, command.plugins)
    if command.baseline:
        against: Baseline | None = open_baseline(command.baseline, run.manifest, registry)
    else:
        against = _own_baseline(run, registry)
    gates = read_gates(given or run.manifest.suite.get("gates", []))
    scorer = Scorer.of(run, registry, against if isinstance(against, StoredRun) else None)
    for gate in gates if given else ():
        gate.check_scale(scorer.metrics, registry.all(Summary))
    manifest = with_gating(
        run.manifest, against, gates, command.allow_inconclusive, scorer.headline
    )
    if not command.baseline:
        manifest.baseline_name = run.manifest.baseline_name
    results = _results(replace(scorer, run=run.with_manifest(manifest)))
    if results.verdict is None:
        require_complete(run)
        raise InputError(f"{run.path} has no gates and no baseline. Give --baseline or --gate.")
    with claim(run.path):
        attach(run.path, against)
        write_manifest(run.path, manifest)
        write_reports(run.path, results, chosen_reports(registry, command.reports))
    return results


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
        require_judgeable(gates, headline, has_baseline=paired)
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
        save_baseline(against, folder / BASELINE)


def scorer_of(run: StoredRun, registry: Registry) -> Scorer:
    """A run with the baseline that its folder keeps. An unfinished one is not compared."""
    own = _own_baseline(run, registry) if run.complete or run.manifest.early_stop else None
    return Scorer.of(run, registry, own if isinstance(own, StoredRun) else None)


def publish(scorer: Scorer, asked: Sequence[str], engine: Engine | None = None) -> Results:
    """Score, gate and write the reports. An unfinished run is shown, but gets no verdict."""
    results = _results(scorer)
    if engine:
        keep_pictures(engine, scorer, results)
    scorer.task.illustrate(scorer, engine)
    write_reports(scorer.run.path, results, chosen_reports(scorer.registry, asked))
    return results


def _results(scorer: Scorer) -> Results:
    name = scorer.run.manifest.published_baseline
    published = scorer.registry.get(PublishedBaseline, name)() if name else None
    return gated(scorer, score(scorer, published))


def _own_baseline(run: StoredRun, registry: Registry) -> Baseline | None:
    manifest = run.manifest
    source = run.path / BASELINE if manifest.baseline_name else manifest.published_baseline
    return open_baseline(source, manifest, registry) if source else None


def path_of(run: RunSource) -> Path:
    return Path(str(run.folder if isinstance(run, Results) else run)).expanduser()


def open_folder(source: RunSource) -> StoredRun:
    run = StoredRun.open(path_of(source))
    if run.path.is_file():
        raise InputError(f"{run.path} is a baseline file. Give a run's folder.")
    return run
