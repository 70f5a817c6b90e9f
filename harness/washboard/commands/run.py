"""`run`, `baseline` and `validate`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from washboard.commands.declarations import Baseline, Run
from washboard.commands.finished import attach, publish, save_baseline, scorer_of, with_gating
from washboard.commands.folders import OUTPUTS, start, withdraw_verdict
from washboard.errors import InputError
from washboard.gallery import GALLERY
from washboard.manifest import Manifest, how_condition_differs
from washboard.plan import Plan
from washboard.reports.files import chosen_reports
from washboard.running.cluster import on_cluster
from washboard.running.describing import condition_prints, describe
from washboard.running.engine import Engine
from washboard.running.ledger import Ledger
from washboard.running.recording import Recorder
from washboard.running.replay import ELSEWHERE
from washboard.running.settings import Shard
from washboard.running.sweeps import sweeps
from washboard.scoring.baseline import open_baseline
from washboard.scoring.results import Results
from washboard.scoring.slicing import check_slices
from washboard.store import MANIFEST, StoredRun, write_manifest
from washboard.tools.files import safe_path, write_file
from washboard.tools.fingerprint import digest
from washboard.tools.messages import abridge, blame

_MIXED = "The records were made with more than one version of {}, by runs at different times."


def run_suite(command: Run) -> Results:
    if command.out is not None:
        withdraw_verdict(command.out.expanduser())
    plan, part = command.plan(), Shard.parse(command.shard)
    if command.conditions:
        plan = replace(plan, suite=plan.suite.only(plan.suite.matching(command.conditions)))
    suite = plan.suite
    _check_questions(plan)
    chosen_reports(suite.registry, command.reports)  # one that cannot be written is refused now
    source = command.baseline or (suite.baseline if command.gates else None)
    with command.engine(plan) as engine:
        folder = _folder(command, engine, part, source)
        withdraw_verdict(folder)
        manifest = _described(engine, part)
        against = (
            open_baseline(source, manifest, suite.registry)
            if source and not manifest.shard
            else None
        )
        declared = suite.gates if command.gates else None
        manifest = with_gating(
            manifest, against, declared, command.allow_inconclusive, plan.metrics[0]
        )
        _check_same_pixels(folder, manifest, engine.self_contained or command.reuse)
        with Recorder.open(engine, folder, "run", reuse=command.reuse, outputs=OUTPUTS) as recorder:
            start(folder, manifest)
            attach(folder, against)
            wanted = np.zeros((len(manifest.conditions), len(manifest.samples)), bool)
            wanted[:, part.positions(len(manifest.samples))] = True
            execute = partial(on_cluster, engine, command.ray) if command.ray else None
            run = recorder.fill(engine, manifest, wanted, execute=execute)
            recorder.finish()
            scorer = scorer_of(_concluded(run, recorder), suite.registry)
            _keep_files(engine, folder)
            return publish(scorer, command.reports, engine)


def _check_questions(plan: Plan) -> None:
    """A typo in a gate or a slice must not wait until the end of the run."""
    plan.suite.check_gates(plan.metrics, plan.suite.gates)
    metadata = [sample.metadata for sample in plan.samples]
    check_slices(plan.suite.slices, metadata, labelled=plan.labelled)


def _folder(command: Run, engine: Engine, part: Shard, baseline: object) -> Path:
    """A run must not replace the records that it is compared with."""
    suffix = f"-shard{part.index}of{part.count}" if part.count > 1 else ""
    key = command.key(engine)
    folder = command.folder(
        engine.plan.suite.name + suffix, key and digest(key, command.conditions)
    )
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
    if untested := engine.plan.suite.untested:
        manifest.findings.append(
            f"With --condition, these gates were not tested: {abridge(untested)}."
        )
    manifest.condition_prints = condition_prints(engine)
    manifest.shard = (part.index, part.count) if part.count > 1 else None
    return manifest


def _check_same_pixels(folder: Path, manifest: Manifest, reusable: bool) -> None:
    """A library's upgrade can change a condition's pixels and leave its key as it was."""
    ledger = Ledger.read(folder)
    if not ledger or not (folder / MANIFEST).is_file() or (ledger.finished and not reusable):
        return
    before = StoredRun.open(folder).manifest
    for condition, key in zip(manifest.conditions, manifest.condition_keys, strict=True):
        difference = key in before.condition_keys and how_condition_differs(
            before, manifest, condition.id
        )
        if difference:
            raise InputError(f"{folder} holds another run: {difference}. {ELSEWHERE}")


def _concluded(run: StoredRun, recorder: Recorder) -> StoredRun:
    """The run with a count of its evaluations. Pictures of other records are thrown away."""
    reused = int((run.rows >= 0).sum()) - recorder.computed
    manifest = run.manifest.model_copy(deep=False)
    manifest.evaluations = {"computed": recorder.computed, "reused": reused}
    if len(run.versions) > 1:
        changed = [
            name
            for name in manifest.versions
            if len({v.get(name) for v in run.versions} - {None}) > 1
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


def write_baseline(command: Baseline) -> Path:
    source, out = command.suite, command.out
    if isinstance(source, Results) or (isinstance(source, str | Path) and Path(source).is_dir()):
        if out is None:
            raise InputError("Name the baseline file with --out, such as baseline.parquet.")
        return save_baseline(source, out)
    file = out or command.plan().suite.baseline
    if not file or not (out or isinstance(file, Path)):
        raise InputError("Give --out, or add `baseline: baseline.parquet` to the suite.")
    return save_baseline(Run(gates=False, **command.shared_options()).run(), file)


@dataclass(frozen=True)
class Validation:
    """What a valid suite would run."""

    name: str
    task: str
    samples: int
    conditions: list[str]
    metrics: list[str]
    labelled: bool

    def __str__(self) -> str:
        return (
            f"{self.name} is valid: {self.task}, {self.samples:,} samples, "
            f"{len(self.conditions):,} conditions, scored by {', '.join(self.metrics)}."
        ) + ("" if self.labelled else " Its dataset has no labels.")


def validate_suite(plan: Plan) -> Validation:
    _check_questions(plan)
    plan.suite.require_model()
    plan.check_files()
    plan.check_labels()
    return Validation(
        plan.suite.name,
        plan.task.name,
        len(plan.samples),
        [condition.id for condition in plan.suite.conditions],
        [metric.name for metric in plan.metrics],
        plan.labelled,
    )
