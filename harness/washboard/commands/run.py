"""`run` and `validate`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

from washboard.commands.finished import attach, publish, scorer_of, with_gating
from washboard.commands.options import SuiteOptions, output_folder, prepare
from washboard.gallery import GALLERY
from washboard.running.manifest import describe, fingerprint
from washboard.running.pictures import draw_gallery
from washboard.running.recording import record, start
from washboard.running.runner import Runner
from washboard.running.settings import Shard
from washboard.scoring.baseline import open_baseline
from washboard.scoring.results import Results
from washboard.store import claim, write_file
from washboard.suite.suite import SuiteSource


def run(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    baseline: str | Path | Results | None = None,
    gates: bool = True,
    allow_inconclusive: bool = False,
    shard: str | None = None,
    **options: Unpack[SuiteOptions],
) -> Results:
    """Evaluate a model under a suite's conditions, and write the reports. Resumes in `out`.

    A gate that fails does not raise: see the result's `verdict`.
    """
    plan, settings = prepare(suite, options)
    registry, part = plan.suite.registry, Shard.parse(shard)
    with Runner.open(plan, settings) as runner:
        manifest = describe(runner)
        against = None
        if part.count > 1:
            manifest.shard = (part.index, part.count)
        elif source := baseline or plan.suite.baseline:
            against = open_baseline(source, manifest, registry)
        declared = plan.suite.gates if gates else None
        manifest = with_gating(manifest, against, declared, allow_inconclusive, plan.metrics[0])
        suffix = f"-shard{part.index}of{part.count}" if manifest.shard else ""
        folder = output_folder(out, plan.suite.name + suffix, fingerprint(manifest))
        with claim(folder):
            start(folder, manifest)
            attach(folder, against)
            scorer = scorer_of(record(runner, folder, part), registry)
            if scorer.run.complete and not (folder / GALLERY).exists():
                gallery = draw_gallery(runner, scorer.per_sample)
                write_file(folder / GALLERY, gallery.model_dump_json())
            return publish(scorer)


@dataclass(frozen=True)
class Validation:
    """What a valid suite would run."""

    name: str
    task: str
    samples: int
    conditions: list[str]
    metrics: list[str]


def validate(suite: SuiteSource, **options: Unpack[SuiteOptions]) -> Validation:
    """Check a suite, its labels and every image file, without loading the model."""
    plan, _ = prepare(suite, options)
    plan.suite.check_gates(plan.metrics, plan.suite.gates)
    plan.suite.require_model()
    plan.check_files()
    return Validation(
        plan.suite.name,
        plan.task.name,
        len(plan.samples),
        [condition.id for condition in plan.suite.conditions],
        [metric.name for metric in plan.metrics],
    )
