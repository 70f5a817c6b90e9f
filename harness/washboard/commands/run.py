"""`run`, `baseline` and `validate`."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Unpack

from washboard.commands.finished import attach, publish, save_baseline, scorer_of, with_gating
from washboard.commands.options import SuiteOptions, output_folder, prepare
from washboard.errors import InputError
from washboard.gallery import GALLERY, Gallery
from washboard.running.cluster import on_cluster
from washboard.running.manifest import describe, fingerprint
from washboard.running.pictures import draw_gallery
from washboard.running.recording import record, start
from washboard.running.runner import Runner
from washboard.running.settings import Shard
from washboard.scoring.baseline import open_baseline
from washboard.scoring.results import Results
from washboard.suite.suite import SuiteSource
from washboard.tools.files import claim, write_file


def run(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    baseline: str | Path | Results | None = None,
    gates: bool = True,
    allow_inconclusive: bool = False,
    shard: str | None = None,
    ray: str | None = None,
    **options: Unpack[SuiteOptions],
) -> Results:
    """Evaluate a model under a suite's conditions, and write the reports. Resumes in `out`.

    A gate that fails does not raise: see the result's `verdict`. Without `gates`, the suite's own
    baseline is left out too.
    """
    plan, settings = prepare(suite, options)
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


def baseline(
    source: SuiteSource | Results, out: str | Path | None = None, **options: Unpack[SuiteOptions]
) -> Path:
    """Write or update a baseline file, from a finished run or by running a suite.

    For a suite, `out` defaults to the file that its `baseline` names.
    """
    if isinstance(source, Results) or (isinstance(source, str | Path) and Path(source).is_dir()):
        if out is None:
            raise InputError("Name the baseline file with --out, such as baseline.parquet.")
        return save_baseline(source, out)
    file = out or prepare(source, options)[0].suite.baseline
    if not file or not (out or isinstance(file, Path)):
        raise InputError("Give --out, or add `baseline: baseline.parquet` to the suite.")
    return save_baseline(run(source, gates=False, **options), file)


@dataclass(frozen=True)
class Validation:
    """What a valid suite would run."""

    name: str
    task: str
    samples: int
    conditions: list[str]
    metrics: list[str]
    labelled: bool


def validate(suite: SuiteSource, **options: Unpack[SuiteOptions]) -> Validation:
    """Check a suite, its labels and every image file, without loading the model."""
    plan, _ = prepare(suite, options)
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
