"""A finished run as a command plugin opens it."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from washboard.commands.finished import RunSource, open_folder, scorer_of
from washboard.commands.suite_command import SuiteCommand
from washboard.errors import InputError
from washboard.plan import Plan
from washboard.results import Pairing, Results
from washboard.running.engine import Engine
from washboard.scoring.baseline import pairing, shared
from washboard.scoring.score import score
from washboard.scoring.scorer import Scorer, registry_of
from washboard.store import StoredRun
from washboard.tools.messages import abridge

_RUN_AGAIN = "Put back what the run used, or run the suite again."


@dataclass(frozen=True, eq=False)
class FinishedRun:
    """A run's records, ready to be scored, and the way back to its frames and its model."""

    scorer: Scorer
    pairing: Pairing | None = None
    """How it differed from its baseline, if both were then narrowed to what they share."""

    @classmethod
    def open(cls, run: RunSource, plugins: Iterable[Any] = ()) -> Self:
        """A run's folder, with the baseline that it was compared with."""
        stored = open_folder(run)
        return cls(scorer_of(stored, registry_of(stored, plugins)))

    @classmethod
    def together(cls, runs: Sequence[RunSource], plugins: Iterable[Any] = ()) -> dict[str, Self]:
        """Runs or baseline files by name, on what they share. The first is each one's baseline."""
        paths = [run.folder if isinstance(run, Results) else run for run in runs]
        whole = [StoredRun.open(Path(str(path)).expanduser()) for path in paths]
        stored = shared(whole)
        registry = registry_of(stored[-1], plugins)
        names = _distinct([run.path.resolve().name for run in stored])
        last = stored[-1].manifest
        alike = {"metrics": last.metrics, "scenarios": last.scenarios, "baseline_name": names[0]}
        aligned = [run.with_manifest(run.manifest.model_copy(update=alike)) for run in stored]
        first = Scorer.of(aligned[0], registry, aligned[0])
        later = [replace(Scorer.of(run, registry), baseline=first) for run in aligned[1:]]
        # The last run has to score its baseline anyway, so the first run uses those scores.
        reused = later[-1].paired if later else None
        scorers = [reused or first, *later]
        pairings = [pairing(whole[0].manifest, run.manifest) for run in whole]
        return dict(zip(names, map(cls, scorers, pairings), strict=True))

    @cached_property
    def results(self) -> Results:
        """Its scores, without a verdict."""
        results = score(self.scorer)
        results.pairing = self.pairing or results.pairing
        return results

    @contextmanager
    def engine(self, condition: str, samples: Sequence[str], **options: Any) -> Iterator[Engine]:
        """Load the run's suite again, to evaluate these samples under one condition.

        `options` are those of a suite command. A model or sample that has changed is refused.
        """
        run = self.scorer.run
        command = SuiteCommand(suite=_loadable(run.manifest.suite), **options)
        try:
            plan = command.plan()
        except InputError as error:
            raise InputError(
                f"The suite of {run.path} cannot be loaded again: {error} Give a path that has "
                "moved with --set, and a model or dataset object with model= or dataset=."
            ) from error
        plan = self._same_samples(plan, samples)
        chosen = [known for known in plan.suite.conditions if known.id == condition]
        if not chosen:
            raise InputError(f"The suite no longer has the condition {condition}. {_RUN_AGAIN}")
        with command.engine(replace(plan, suite=plan.suite.only(chosen))) as engine:
            hashes = {engine.model_fingerprint, run.manifest.fingerprints.model}
            # Format 1 hashed models in another way.
            if run.manifest.format > 1 and len(hashes) > 1 and None not in hashes:
                raise InputError(f"The model has changed since {run.path} was run. {_RUN_AGAIN}")
            yield engine

    def _same_samples(self, plan: Plan, wanted: Sequence[str]) -> Plan:
        """The plan on the run's samples, once those that are wanted are known to be unchanged."""
        run = self.scorer.run
        positions = {name: position for position, name in enumerate(plan.ids)}
        recorded = dict(zip(run.manifest.samples, run.manifest.sample_keys, strict=False))
        present = plan.take([positions[name] for name in wanted if name in positions])
        keys = dict(zip(present.ids, present.sample_keys, strict=True))
        changed = [
            name
            for name in wanted
            if name not in keys or recorded.get(name, keys[name]) != keys[name]
        ]
        if changed:
            raise InputError(
                f"These samples have changed or gone since {run.path} was run: "
                f"{abridge(changed, 4)}. {_RUN_AGAIN}"
            )
        return plan.take([positions[name] for name in run.manifest.samples if name in positions])


def _loadable(stored: dict[str, Any]) -> dict[str, Any]:
    """A run's suite without what it does not need again, and ready to be given objects."""
    suite = {key: value for key, value in stored.items() if key not in {"baseline", "gates"}}
    suite["plugins"] = [file for file in suite.get("plugins", []) if Path(file).exists()]
    for name in ("model", "dataset"):
        if suite.get(name, {}).get("type") == "object":
            suite[name] = {key: value for key, value in suite[name].items() if key != "type"}
    return suite


def _distinct(names: Sequence[str]) -> list[str]:
    return [
        f"{name} ({place})" if names.count(name) > 1 else name
        for place, name in enumerate(names, 1)
    ]
