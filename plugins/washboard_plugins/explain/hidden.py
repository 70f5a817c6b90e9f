"""A torch model's hidden layer, and how well it tells conditions apart. Imports torch."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import torch

import washboard as wb
from washboard import tools
from washboard.results import Estimate
from washboard_plugins._layers import Call, watching_network

_FOLDS = 5
_PERPLEXITY = 30


@dataclass(frozen=True, eq=False)
class HiddenProbe(wb.Probe):
    """Records what goes into a layer or comes out of it, averaged over places."""

    layer: str
    side: Literal["input", "output"]

    @classmethod
    def find(cls, subject: wb.Subject, example: wb.Scene, layer: str | None) -> Self | None:
        """The named layer's output or, by default, the input of the last layer with weights."""
        calls: list[Call] = []
        if isinstance(subject.network, wb.TorchNetwork):
            _watched(subject, subject.prepare(example), calls.append)
        if layer is None:
            weighted = [call.name for call in calls if call.name and _has_weights(call.module)]
            return cls(weighted[-1], "input") if weighted else None
        names = {call.name for call in calls if call.name}
        if layer not in names:
            hint = tools.suggest(layer, names) if names else "It needs a torch module."
            raise wb.InputError(f"--layer {layer}: the model runs no such layer. {hint}")
        return cls(layer, "output")

    @property
    def identity(self) -> str:
        return f"the {self.side} of {self.layer}"

    def predict(self, subject: wb.Subject, batch: Sequence[wb.Outcome]) -> list[Any]:
        # One image at a time, since a layer's first axis may count boxes rather than images.
        return [self._predict(subject, outcome) for outcome in batch]

    def measure(self, batch: Sequence[wb.Outcome]) -> list[wb.Record]:
        return [{"features": outcome.probed} for outcome in batch]

    def _predict(self, subject: wb.Subject, outcome: wb.Outcome) -> Any:
        def keep(call: Call) -> None:
            outcome.probed = self._pooled(call.inputs if self.side == "input" else call.output)

        prediction = _watched(subject, outcome.input, keep, [self.layer])
        if outcome.probed is None:
            raise wb.InputError(f"the model skipped {self.layer}. Name another with --layer.")
        return prediction

    def _pooled(self, value: Any) -> wb.Array:
        while isinstance(value, Mapping | list | tuple) and value:
            value = next(iter(value.values() if isinstance(value, Mapping) else value))
        if not isinstance(value, torch.Tensor):
            raise wb.InputError(f"{self.identity} is not a tensor. Name another with --layer.")
        # Maps have their channels second; vectors and tokens, last.
        channels = value.movedim(1, -1) if value.ndim > 3 else torch.atleast_1d(value)
        rows = torch.atleast_2d(channels).flatten(0, -2).float()
        return rows.mean(0).nan_to_num(0, 0, 0).cpu().numpy()


def _has_weights(module: torch.nn.Module | None) -> bool:
    return module is not None and any(
        weight.ndim > 1 for weight in module.parameters(recurse=False)
    )


def _watched(
    subject: wb.Subject,
    image: wb.Input,
    listener: Callable[[Call], None],
    only: list[str] | None = None,
) -> Any:
    """Return the model's prediction, while the listener hears of its layers."""
    assert isinstance(subject.network, wb.TorchNetwork)
    with watching_network(subject.network, listener, only):
        return subject.predict([image])[0]


def embed(features: wb.Array, seed: int) -> wb.Array:
    """The t-SNE of (conditions, samples, D) features, as (conditions, samples, 2)."""
    from sklearn.manifold import TSNE

    rows = features.reshape(-1, features.shape[-1])
    perplexity = min(_PERPLEXITY, (len(rows) - 1) / 3)
    varied = (np.ptp(rows, axis=0) > 0).sum() > 1
    tsne = TSNE(perplexity=perplexity, init="pca" if varied else "random", random_state=seed)
    return np.asarray(tsne.fit_transform(rows).reshape(*features.shape[:2], 2))


def separability(features: wb.Array, resampling: Any) -> tuple[Estimate, wb.Array]:
    """How often a linear classifier names the condition from the features: overall, and for each.

    It is tested on samples, and blocks or groups, that it has not seen under any condition.
    """
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import PredefinedSplit, cross_val_predict
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    conditions, samples, width = features.shape
    clusters = resampling.clusters if resampling.count > 1 else np.arange(samples)
    folds = np.tile(clusters * _FOLDS // (clusters.max() + 1), conditions)
    truth = np.repeat(np.arange(conditions), samples)
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=200))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        rows = features.reshape(-1, width)
        named = cross_val_predict(classifier, rows, truth, cv=PredefinedSplit(folds))
    right = 100.0 * (named == truth).reshape(conditions, samples)
    weights = resampling.weights
    return resampling.estimate(weights @ right.mean(0) / weights.sum(1), "%"), right.mean(1)
