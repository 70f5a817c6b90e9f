"""`run`, `baseline` and `validate`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from washboard.commands.declarations import Baseline, Run
from washboard.commands.finished import attach, publish, save_baseline, scorer_of, with_gating
from washboard.commands.options import output_folder
from washboard.errors import InputError
from washboard.gallery import GALLERY, Gallery
from washboard.plan import Plan
from washboard.running.cluster import on_cluster
from washboard.running.manifest import describe, fingerprint
from washboard.running.pictures import draw_gallery
from washboard.running.recording import record, start
from washboard.running.runner import Runner
from washboard.running.settings import Shard
from washboard.scoring.baseline import open_baseline
from washboard.scoring.results import Results
from washboard.tools.files import claim, write_file


def run_suite(command: Run) -> Results:
    plan, settings, out = command.plan(), command.settings, command.out
    baseline, gates, shard, ray = command.baseline, command.gates, command.shard, command.ray
    allow_inconclusive = command.allow_inconclusive
    registry, part = plan.suite.registry, Shard.parse(shard)
    with Runner.open(plan, settings) as runner:
        manifest = describe(runner)
        against = None
        if part.count > 1:
            manifest.shard = (part.index, part.count)
        elif source := baseline or (plan.suite.baseline if gates else None):
            against = open_baseline(source, manifest, registry)
        declared = plan.suite.gates if gates else None
        manifest = with_gating(manifest, against, declared, allow_inconclusive, plan.metrics[0])
        suffix = f"-shard{part.index}of{part.count}" if manifest.shard else ""
        folder = output_folder(out, plan.suite.name + suffix, fingerprint(manifest))
        with claim(folder):
            start(folder, manifest)
            attach(folder, against)
            execute = partial(on_cluster, runner, ray) if ray else None
            scorer = scorer_of(record(runner, folder, part, execute), registry)
            if Gallery.of(folder).drawn_for != (scorer.headline.name, len(scorer.run.finished)):
                finished = replace(runner, plan=plan.take(scorer.run.finished.tolist()))
                gallery = draw_gallery(finished, scorer.per_sample)
                write_file(folder / GALLERY, gallery.model_dump_json())
            return publish(scorer)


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
    plan.suite.check_gates(plan.metrics, plan.suite.gates)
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
