"""Labelled frames under conditions: each one's true score beside the predictors' signals."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.observer import Observer, signals_of
from washboard_plugins.monitor.predictor import Predictor


@dataclass(frozen=True, eq=False)
class Trials:
    """A table with a row for each frame under each condition that it met."""

    columns: Mapping[str, wb.Array]
    """They are `position`, `sample`, `condition`, `score` and each `PREDICTOR.SIGNAL`."""

    def __getitem__(self, name: str) -> wb.Array:
        return self.columns[name]

    def __len__(self) -> int:
        return len(self["score"])

    def where(self, kept: wb.Array) -> Self:
        return type(self)({name: column[kept] for name, column in self.columns.items()})

    def under(self, conditions: Sequence[wb.Condition]) -> Self:
        return self.where(np.isin(self["condition"], [condition.id for condition in conditions]))

    def signals(self, predictor: Predictor) -> dict[str, wb.Array]:
        prefix = f"{predictor.name}."
        return {
            name.removeprefix(prefix): column
            for name, column in self.columns.items()
            if name.startswith(prefix)
        }

    @property
    def weights(self) -> wb.Array:
        """Weights under which every condition counts alike, however few frames met it."""
        _, conditions, counts = np.unique(
            self["condition"], return_inverse=True, return_counts=True
        )
        return counts.max() / counts[conditions]


@dataclass(frozen=True, eq=False)
class _Signals(wb.Probe):
    """Reads each predictor's signals off the same pass that gives the prediction."""

    observer: Observer
    predictors: Sequence[Predictor]

    @property
    def identity(self) -> Any:
        weights = [dict(network.state_dict()) for network in self.observer.networks.values()]
        # A class without a file of its own has no digest, and then nothing is reused.
        code = tools.code_digest(self.predictors) or object()
        return self.observer.layers, weights, self.predictors, code

    def predict(self, subject: wb.Subject, batch: Sequence[wb.Outcome]) -> list[Any]:
        predictions = []
        for outcome in batch:
            prediction, seen = self.observer.observe(outcome.input)
            predictions.append(prediction)
            outcome.probed = {
                f"{predictor.name}.{name}": value
                for predictor in self.predictors
                for name, value in signals_of(predictor, seen).items()
            }
        return predictions

    def measure(self, batch: Sequence[wb.Outcome]) -> list[wb.Record]:
        return [outcome.probed for outcome in batch]


def gather(
    recorder: wb.Recorder,
    observer: Observer,
    predictors: Sequence[Predictor],
    conditions_of: Callable[[int], Sequence[wb.Condition]],
) -> tuple[Trials, wb.Scorer]:
    """Take the frame at each position through its conditions."""
    plan = recorder.engine.plan
    met = [by_id(conditions_of(position)) for position in range(len(plan.samples))]
    conditions = list(by_id(condition for own in met for condition in own.values()).values())
    scorer = recorder.evaluate(
        conditions,
        probe=_Signals(observer, predictors),
        wanted=lambda position, condition: condition.id in met[position],
    )
    parts = [_trials_under(condition.id, scorer) for condition in conditions]
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    trials = Trials(columns).where(np.argsort(columns["position"], kind="stable"))
    # The folder may hold more from an earlier call.
    cells = zip(trials["position"], trials["condition"], strict=True)
    asked = np.array([name in met[position] for position, name in cells])
    scored = asked & np.isfinite(trials["score"])
    if not scored.any():
        raise wb.InputError(f"{plan.suite.dataset.place}: no frame has a score. Check its labels.")
    return trials.where(scored), scorer


def _trials_under(condition: str, scorer: wb.Scorer) -> dict[str, wb.Array]:
    samples, probed = scorer.cells.samples(condition), scorer.probed(condition)
    return {
        "position": scorer.cells.positions[samples],
        "sample": np.array(scorer.cells.ids, object)[samples],
        "condition": np.full(len(samples), condition, object),
        "score": scorer.per_sample[condition][samples],
        **{name: probed[name] for name in probed.columns},
    }


def by_id(conditions: Iterable[wb.Condition]) -> dict[str, wb.Condition]:
    return {condition.id: condition for condition in conditions}


def by_name(conditions: Iterable[wb.Condition]) -> dict[str, list[wb.Condition]]:
    groups: dict[str, list[wb.Condition]] = {}
    for condition in conditions:
        groups.setdefault(condition.name, []).append(condition)
    return groups


def thinned_out(
    conditions: Sequence[wb.Condition], names: Collection[str], position: int, thin: int
) -> list[wb.Condition]:
    """Return the conditions of one frame, which meets only one in `thin` of those with `names`.

    They go round the frames in turn, so any `thin` frames in a row meet each of them once.
    """
    shared = [condition.id for condition in conditions if condition.name in names]
    skipped = {name for turn, name in enumerate(shared) if (turn + position) % thin}
    return [condition for condition in conditions if condition.id not in skipped]


def renamed_apart(
    conditions: Iterable[wb.Condition], others: Iterable[wb.Condition]
) -> list[wb.Condition]:
    """Rename each of `conditions` whose id has another meaning among `others`."""
    taken = by_id(others)
    return [
        condition
        if taken.get(condition.id, condition) == condition
        else replace(condition, name=f"suite_{condition.name}")
        for condition in conditions
    ]
