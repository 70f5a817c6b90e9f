"""A torch model's hidden layer, and how well it tells conditions apart. Imports torch."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch

from washboard.api.records import Record
from washboard.api.scene import Scene
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.inference.subject import Input, Subject
from washboard.inference.torch_network import TorchNetwork
from washboard.scoring.resampling import Resampling
from washboard.scoring.results import Estimate
from washboard.tools.messages import suggest

_FOLDS = 5
_PERPLEXITY = 30


@dataclass(frozen=True, eq=False)
class HiddenProbe:
    """Records what goes into a layer or comes out of it, averaged over places."""

    subject: Subject
    layer: str
    side: str
    """`input` or `output`."""

    @classmethod
    def find(cls, subject: Subject, example: Scene, layer: str | None) -> Self | None:
        """The named layer's output or, by default, the input of the last layer with weights."""
        called: dict[str, torch.nn.Module] = {}

        def note(name: str, module: torch.nn.Module, *_: Any) -> None:
            called.pop(name, None)
            called[name] = module

        _watch(subject, subject.prepare(example), note)
        if layer is None:
            weighted = [
                name
                for name, module in called.items()
                if name and any(weight.ndim > 1 for weight in module.parameters(recurse=False))
            ]
            return cls(subject, weighted[-1], "input") if weighted else None
        if layer not in called:
            hint = suggest(layer, filter(None, called)) if called else "It needs a torch module."
            raise InputError(f"--layer {layer}: the model runs no such layer. {hint}")
        return cls(subject, layer, "output")

    @property
    def identity(self) -> str:
        return f"the {self.side} of {self.layer}"

    def look(self, scene: Scene, clean: Scene) -> Array:
        """One image at a time, since a layer's first axis may count boxes rather than images."""
        found: list[Array] = []

        def keep(name: str, module: torch.nn.Module, inputs: Any, output: Any) -> None:
            found.append(self._pooled(inputs if self.side == "input" else output))

        _watch(self.subject, self.subject.prepare(scene), keep, self.layer)
        if not found:
            raise InputError(f"the model skipped {self.layer}. Name another with --layer.")
        return found[-1]

    def measure(self, looks: Sequence[Array]) -> list[Record]:
        return [{"features": features} for features in looks]

    def _pooled(self, value: Any) -> Array:
        while isinstance(value, Mapping | list | tuple) and value:
            value = next(iter(value.values() if isinstance(value, Mapping) else value))
        if not isinstance(value, torch.Tensor):
            raise InputError(f"{self.identity} is not a tensor. Name another with --layer.")
        # Maps have their channels second; vectors and tokens, last.
        channels = value.movedim(1, -1) if value.ndim > 3 else torch.atleast_1d(value)
        rows = torch.atleast_2d(channels).flatten(0, -2).float()
        return rows.mean(0).nan_to_num(0, 0, 0).cpu().numpy()


def _watch(
    subject: Subject, one: Input, hook: Callable[..., None], layer: str | None = None
) -> None:
    """Predict, and call `hook(name, module, inputs, output)` after a layer, or after each."""
    if not isinstance(subject.network, TorchNetwork):
        return
    with subject.network.module() as root, ExitStack() as hooks:
        for name, module in root.named_modules():
            if layer in (None, name) and not isinstance(module, torch.jit.ScriptModule):
                handle = module.register_forward_hook(lambda *seen, name=name: hook(name, *seen))
                hooks.enter_context(handle)
        subject.predict([one])


def embed(features: Array, seed: int) -> Array:
    """The t-SNE of (conditions, samples, D) features, as (conditions, samples, 2)."""
    from sklearn.manifold import TSNE

    rows = features.reshape(-1, features.shape[-1])
    perplexity = min(_PERPLEXITY, (len(rows) - 1) / 3)
    varied = (np.ptp(rows, axis=0) > 0).sum() > 1
    tsne = TSNE(perplexity=perplexity, init="pca" if varied else "random", random_state=seed)
    return np.asarray(tsne.fit_transform(rows).reshape(*features.shape[:2], 2))


def separability(features: Array, resampling: Resampling) -> tuple[Estimate, Array]:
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
