"""`train`: harden a model, and show the gain on its suite."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Unpack

import torch

from washboard.api.model import Model
from washboard.api.options import replaced
from washboard.api.training import Method
from washboard.commands.declarations import run
from washboard.commands.options import SuiteOptions, output_folder, prepare
from washboard.errors import InputError
from washboard.plan import Plan
from washboard.reports.training import training_page
from washboard.running.manifest import describe
from washboard.running.runner import Runner
from washboard.running.settings import Settings
from washboard.scoring.baseline import open_baseline
from washboard.scoring.results import Results
from washboard.store import StoredRun
from washboard.suite.dataset_objects import DatasetObject
from washboard.suite.model_objects import ModelObject
from washboard.suite.sections import plugin_from
from washboard.suite.suite import Suite, SuiteSource
from washboard.suite.validation import build
from washboard.suite.writing import as_yaml
from washboard.tools.files import claim, refuse_to_replace, write_file
from washboard.tools.fingerprint import digest
from washboard.training.checkpoint import LOG, WEIGHTS, Checkpoint
from washboard.training.log import Log
from washboard.training.recovery import recovered_share
from washboard.training.setup import open_trainer

SUITE, REPORT, BEFORE, AFTER = "suite.yaml", "report.html", "before", "after"


@dataclass(frozen=True)
class Trained:
    """A finished training."""

    folder: Path
    log: Log = field(repr=False)
    module: torch.nn.Module = field(repr=False)
    """A hardened copy; the model that was given is as it was."""
    results: Results | None
    """The test scores, with the model as it was for their baseline. None without `evaluate`."""

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    def recovered(self, scenario: str) -> float | None:
        """The percentage of the scenario's former cost that the training won back."""
        return recovered_share(self.results, scenario).value if self.results else None


def train(
    suite: SuiteSource,
    *,
    out: str | Path | None = None,
    method: str | Mapping[str, Any] | Method | None = None,
    steps: int | None = None,
    learning_rate: float | None = None,
    scratch: bool = False,
    frequency_branch: bool = False,
    baseline: str | Path | Results | None = None,
    evaluate: bool = True,
    **options: Unpack[SuiteOptions],
) -> Trained:
    """Train a copy of the suite's model on its `train` data. Resumes in `out`.

    `baseline` is a finished run of the suite, which saves evaluating the model as it was.
    """
    options["set"] = list(options.get("set", ()))
    test, settings = prepare(suite, options)
    chosen = _method(test.suite, method, {"steps": steps, "learning_rate": learning_rate})
    opened = open_trainer(
        test, chosen, settings, scratch=scratch, frequency_branch=frequency_branch
    )
    with opened as trainer:
        known = None not in trainer.log.fingerprints.values()
        name = f"{test.suite.name}-{chosen.name}"
        folder = output_folder(out, name, digest(trainer.log) if known else None)
        with claim(folder):
            _check_folder(folder, trainer.log)
            if evaluate and baseline is None:
                baseline = run(suite, out=folder / BEFORE, gates=False, **options)
            elif evaluate and baseline is not None:
                _check_baseline(baseline, test, settings)
            log, results = trainer.run(folder), None
            _write_suite(folder, test.suite)
            write_file(folder / REPORT, training_page(test.suite.name, log, None))
            if evaluate:
                options |= _hardened(test.suite, options, folder, trainer.module)
                gates = bool(test.suite.gates)
                results = run(suite, out=folder / AFTER, baseline=baseline, gates=gates, **options)
                write_file(folder / REPORT, training_page(test.suite.name, log, results))
    return Trained(folder, log, trainer.module, results)


def _method(suite: Suite, given: Any, shortcuts: Mapping[str, Any]) -> Method:
    own = suite.train.method if suite.train else None
    if own and given in (None, own.name):
        method = own
    elif given is not None:
        method = plugin_from(suite.registry, Method, given)
    elif recommended := [cls for cls in suite.registry.all(Method) if vars(cls).get("recommended")]:
        method = recommended[0]()
    else:
        raise InputError("Name a method with --method. `washboard list methods` shows them.")
    keys = {name: getattr(method, name) for name in method.model_fields_set}
    keys |= {name: value for name, value in shortcuts.items() if value is not None}
    return build(type(method), keys, f"the {method.name} method")


def _check_folder(folder: Path, log: Log) -> None:
    """Only this very training may write to a folder again, so no one's weights are overwritten."""
    if Checkpoint.load(folder, log) is None:
        refuse_to_replace(folder, (WEIGHTS, SUITE, REPORT, LOG), "a training")


def _check_baseline(baseline: str | Path | Results, test: Plan, settings: Settings) -> None:
    """Refuse now what the last run would refuse after all the training."""
    with Runner.open(test, settings) as runner:
        manifest = describe(runner)
    opened = open_baseline(baseline, manifest, test.suite.registry)
    if not isinstance(opened, StoredRun) or (
        opened.manifest.fingerprints.model != manifest.fingerprints.model
    ):
        raise InputError(
            f"--baseline {baseline} is not a run of the suite's own model, so it cannot be the "
            "`before`. Leave it out, and set the runs side by side with `washboard compare`."
        )


def _hardened(suite: Suite, given: SuiteOptions, folder: Path, module: Any) -> SuiteOptions:
    """The options that put the trained model in the suite: from its file, unless it is an object."""
    if isinstance(model := suite.require_model().model, ModelObject):
        return {"model": module}
    weights = (folder / WEIGHTS).resolve()
    if isinstance(given.get("model"), Model):
        return {"model": replaced(model, weights=weights)}
    return {"set": [*given["set"], f"model.weights={json.dumps(str(weights), ensure_ascii=False)}"]}


def _write_suite(folder: Path, suite: Suite) -> None:
    """A suite that evaluates the new weights. No file can name a Python object."""
    objects = isinstance(suite.require_model().model, ModelObject) or isinstance(
        suite.dataset.dataset, DatasetObject
    )
    if not objects:
        document = suite.as_written()
        document["model"]["weights"] = WEIGHTS
        write_file(folder / SUITE, as_yaml(document))
