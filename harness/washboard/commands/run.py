"""`run`: from a suite to a folder of records and reports."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np

from washboard.arrays import Array
from washboard.commands.declarations import Run
from washboard.commands.finished import attach, publish, with_gating
from washboard.commands.folders import OUTPUTS, check_same_pixels, start, withdraw_verdict
from washboard.commands.validation import check_scoring
from washboard.errors import InputError
from washboard.gallery import GALLERY
from washboard.manifest import Manifest
from washboard.registry import Registry
from washboard.reports.files import chosen_reports
from washboard.results import Results
from washboard.running.describing import condition_prints, describe
from washboard.running.engine import Engine
from washboard.running.recording import Recorder
from washboard.running.settings import Shard
from washboard.running.sweeps import sweeps
from washboard.scoring.baseline import open_baseline, require_same_truth
from washboard.scoring.checks import checks_of
from washboard.scoring.scorer import Scorer
from washboard.scoring.verdicts import record_until_settled
from washboard.store import StoredRun, write_manifest
from washboard.tools.files import safe_path, write_file
from washboard.tools.fingerprint import digest
from washboard.tools.messages import abridge, blame
from washboard.tools.outline import outline

_MIXED = "The records were made with more than one version of {}, by runs at different times."


def run_suite(command: Run) -> Results:
    if command.out is not None:
        withdraw_verdict(command.out.expanduser())
    plan, part = command.plan(), command.part
    if command.conditions:
        plan = replace(plan, suite=plan.suite.only(plan.suite.matching(command.conditions)))
    registry = plan.suite.registry
    check_scoring(plan)
    chosen_reports(registry, command.reports)  # one that cannot be written is refused now
    source = command.baseline or (plan.suite.baseline if command.gates else None)
    with command.engine(plan) as engine:
        folder = _folder(command, engine, source)
        withdraw_verdict(folder)
        manifest, against = _described(engine, part), None
        if source and not manifest.shard:
            against = open_baseline(source, manifest, registry)
        gates = plan.suite.gates if command.gates else None
        manifest = with_gating(
            manifest, against, gates, command.allow_inconclusive, plan.metrics[0]
        )
        baseline = against if isinstance(against, StoredRun) else None
        if command.early_stop:
            manifest.early_stop = _what_to_draw(engine, manifest)
        check_same_pixels(folder, manifest, engine.self_contained or command.reuse)
        with Recorder.open(engine, folder, "run", reuse=command.reuse, outputs=OUTPUTS) as recorder:
            start(folder, manifest)
            attach(folder, against)
            fill = partial(recorder.fill, engine, manifest)
            run = _record(StoredRun.of(folder, manifest), fill, part, baseline, registry)
            recorder.finishes = False  # the records are whole now, even if a report then fails
            if run.complete or not manifest.early_stop:
                recorder.finish()
            _keep_files(engine, folder)
            scorer = Scorer.of(_concluded(run, recorder), registry, baseline)
            return publish(scorer, command.reports, engine)


def _record(
    run: StoredRun,
    fill: Callable[[Array], StoredRun],
    part: Shard,
    baseline: StoredRun | None,
    registry: Registry,
) -> StoredRun:
    """Evaluate what the run needs. `fill` adds a (conditions, samples) mask of records."""
    manifest = run.manifest
    wanted = np.zeros((len(manifest.conditions), len(manifest.samples)), bool)
    if _clean_may_refuse(manifest, baseline):
        wanted[0] = True
        clean = Scorer.of(fill(wanted), registry, baseline)
        require_same_truth(clean)
        checks_of(clean, manifest.gates or ())
    if manifest.early_stop:
        return record_until_settled(
            run, lambda cells: Scorer.of(fill(cells), registry, baseline)
        ).run
    wanted[:, part.positions(len(manifest.samples))] = True
    return fill(wanted)


def _clean_may_refuse(manifest: Manifest, baseline: StoredRun | None) -> bool:
    """Whether to run `clean` first, which shows a lost class, or a gate's misspelt class or slice."""
    named = any(gate.class_name or gate.slice for gate in manifest.gates or ())
    return named or (baseline is not None and baseline.manifest.task != manifest.task)


def _what_to_draw(engine: Engine, manifest: Manifest) -> Literal["samples", "clips"]:
    if manifest.gates is None or not (manifest.gates or manifest.baseline_name):
        raise InputError(
            "--early-stop needs gates to settle. Give the suite `gates` or a baseline, and leave "
            "out --no-gates and --shard."
        )
    conditions = engine.plan.suite.conditions
    in_order = any(engine.in_order(condition.perturbation) for condition in conditions)
    return "clips" if in_order else "samples"


def _folder(command: Run, engine: Engine, baseline: object) -> Path:
    """A run must not replace the records that it is compared with."""
    key = command.key(engine)
    folder = command.folder(engine.plan.suite.name, key and digest(key, command.conditions))
    compared = baseline.folder if isinstance(baseline, Results) else baseline
    if compared is None or folder.resolve() not in _folders_of(Path(str(compared))):
        return folder
    if command.out is None:
        return folder.with_name(f"{folder.name}-next")
    raise InputError(f"{folder} is the baseline, which this run would replace. Use another --out.")


def _folders_of(baseline: Path) -> set[Path]:
    """A run can also be named by its results.json or its report."""
    path = baseline.expanduser().resolve()
    return {path, path.parent} if path.suffix in {".json", ".html"} else {path}


def _described(engine: Engine, part: Shard) -> Manifest:
    for metric in engine.plan.metrics:
        metric.check(engine.subject.task)
    manifest = describe(engine)
    if not engine.repeatable:
        manifest.findings.append(
            "The model gave two different answers for the same images, so its scores vary from "
            "run to run. If it was exported in training mode, export it again after .eval()."
        )
    untested = engine.plan.suite.untested
    if untested:
        manifest.findings.append(
            f"With --condition, these gates were not tested: {abridge(untested)}."
        )
    if engine.model_fingerprint is None:
        manifest.model_outline = outline(engine.plan.suite.require_model().model)
    manifest.condition_prints = condition_prints(engine)
    manifest.shard = (part.index, part.count) if part.count > 1 else None
    return manifest


def _concluded(run: StoredRun, recorder: Recorder) -> StoredRun:
    """The run with a count of its evaluations. Pictures of other records are thrown away."""
    reused = int((run.rows >= 0).sum()) - recorder.computed
    manifest = run.manifest.model_copy(deep=False)
    manifest.evaluations = {"computed": recorder.computed, "reused": reused}
    if len(run.versions) > 1:
        changed = [
            name
            for name in manifest.versions
            if len({versions.get(name) for versions in run.versions} - {None}) > 1
        ]
        manifest.findings = [*manifest.findings, *(_MIXED.format(name) for name in changed)]
    if recorder.computed:
        (run.path / GALLERY).unlink(missing_ok=True)
    write_manifest(run.path, manifest)
    return run.with_manifest(manifest)


def _keep_files(engine: Engine, folder: Path) -> None:
    for sweep in sweeps(engine.plan.suite.conditions[1:]):
        assert sweep.perturbation is not None
        with blame(f"Saving the files of {sweep.conditions[0].name} failed"):
            files = sweep.perturbation.files()
        for name, content in files.items():
            own = sweep.conditions[0].name
            prefix = "" if own == sweep.perturbation.name else f"{own}-"
            write_file(folder / safe_path(prefix + name), content)
