"""Trains a copy of a suite's model, and scores it before and after."""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

import washboard as wb
from washboard import tools
from washboard_plugins.train.checkpoint import LOG, WEIGHTS, Checkpoint
from washboard_plugins.train.command import TrainCommand
from washboard_plugins.train.log import Log
from washboard_plugins.train.method import Method
from washboard_plugins.train.outcome import recovered_share, refusal
from washboard_plugins.train.report import training_page
from washboard_plugins.train.setup import Setup

SUITE, REPORT, BEFORE, AFTER = "suite.yaml", "report.html", "before", "after"
_ORIGINAL = "original-answers"


@dataclass(frozen=True)
class Trained:
    """A finished training."""

    folder: Path
    log: Log = field(repr=False)
    module: torch.nn.Module = field(repr=False)
    """A copy with the weights that were kept; the model that was given is as it was."""
    results: wb.Results | None
    """The test scores against the original's. None without `evaluate`, or if validation found
    nothing better."""

    @property
    def improved(self) -> bool:
        """If not, no weights were written, and `module` has the original ones."""
        return refusal(self.log, self.results) is None

    @property
    def exit_code(self) -> int:
        if not self.improved:
            return 1
        return self.results.exit_code if self.results else 0

    @property
    def weights(self) -> Path:
        return self.folder / WEIGHTS

    def recovered(self, scenario: str) -> float | None:
        """The percentage of the scenario's former cost that the training won back."""
        return recovered_share(self.results, scenario).value if self.results else None


def harden(command: TrainCommand) -> Trained:
    test, options = command.plan(), command.shared_options()
    suite, method = test.suite, _method(test.suite, command)
    with torch.random.fork_rng():
        torch.manual_seed(suite.seed)
        setup = Setup.of(command, test, method)
        known = None not in setup.log.fingerprints.values()
        folder = command.folder(
            f"{suite.name}-{method.name}", tools.digest(setup.log) if known else None
        )
        with tools.claim(folder):
            _check_folder(folder, setup)
            before = _before(command, test, folder) if command.evaluate else None
            with setup.trainer() as trainer:
                log, results = trainer.run(folder), None
            tools.write_file(folder / REPORT, training_page(suite.name, log, None))
            if log.share:
                _write_suite(folder, suite)
            if log.share and command.evaluate:
                options |= _hardened(command, suite, folder, trainer.module)
                results = wb.run(
                    **options, out=folder / AFTER, baseline=before, gates=bool(suite.gates)
                )
                tools.write_file(folder / REPORT, training_page(suite.name, log, results))
            if refusal(log, results):
                trainer.module.load_state_dict(trainer.start)
                for name in (WEIGHTS, SUITE):
                    (folder / name).unlink(missing_ok=True)
    return Trained(folder, log, trainer.module, results)


def _method(suite: wb.Suite, command: TrainCommand) -> Method:
    """The one given, or else the suite's, or else the recommended one."""
    given, written = command.method, getattr(suite.sections.get("train"), "method", None)
    own = written and suite.plugin(Method, written)
    recommended = [cls for cls in suite.plugins(Method) if vars(cls).get("recommended")]
    if own and given in (None, own.name):
        method = own
    elif given is not None:
        method = suite.plugin(Method, given)
    elif recommended:
        method = recommended[0]()
    else:
        raise wb.InputError("Name a method with --method. `washboard list methods` shows them.")
    shortcuts = command.model_dump(include={"steps", "learning_rate"}, exclude_none=True)
    return wb.replaced(method, **shortcuts)


def _check_folder(folder: Path, setup: Setup) -> None:
    """Only this very training may write to a folder again, so no one's weights are overwritten."""
    if Checkpoint.load(folder, setup.log) is None:
        tools.refuse_to_replace(folder, (WEIGHTS, SUITE, REPORT, LOG), "a training")
        shutil.rmtree(folder / _ORIGINAL, ignore_errors=True)
    setup.check_same_model(folder / _ORIGINAL)


def _before(command: TrainCommand, test: wb.Plan, folder: Path) -> Any:
    """A run of the model as it was. A given one is checked now, rather than after the training."""
    if command.baseline is None:
        return wb.run(**command.shared_options(), out=folder / BEFORE, gates=False)
    with command.engine(test) as engine:
        if not engine.has_run(command.baseline):
            raise wb.InputError(
                f"--baseline {command.baseline} is not a run of the suite's own model, so it cannot "
                "be the `before`. Leave it out, and set the runs side by side with `washboard compare`."
            )
    return command.baseline


def _hardened(command: TrainCommand, suite: wb.Suite, folder: Path, module: Any) -> dict[str, Any]:
    """The options that put the trained model in the suite: from its file, unless it is an object."""
    model, weights = suite.require_model().model, (folder / WEIGHTS).resolve()
    if model.name == "object":
        return {"model": module}
    if isinstance(command.model, wb.Model):
        return {"model": wb.replaced(model, weights=weights)}
    return {"set": [*command.set, f"model.weights={json.dumps(str(weights), ensure_ascii=False)}"]}


def _write_suite(folder: Path, suite: wb.Suite) -> None:
    """Write a suite that evaluates the new weights. No file can name a Python object."""
    if "object" in (suite.require_model().model.name, suite.dataset.dataset.name):
        return
    document = tools.portable(suite.as_written(), folder)
    document["model"]["weights"] = WEIGHTS
    tools.write_file(folder / SUITE, tools.as_yaml(document))
