"""The original model as a teacher: the model in training imitates its features on clean frames.

A label says little about a frame, and features say much, so this needs far fewer images. It also
holds the model near to what it was on clean frames.
"""

import copy
import threading
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

import washboard as wb
from washboard_plugins._layers import Call, watching
from washboard_plugins.train.copying import task_losses, trace
from washboard_plugins.train.method import Example
from washboard_plugins.train.speed import Arithmetic


class _Seen(Exception):
    """Ends a forward pass whose later layers are not needed."""


class Teacher:
    """Holds a module as it is now, and compares another's features with its own."""

    def __init__(
        self,
        subject: wb.Subject,
        module: nn.Module,
        probe: Example,
        depth: float,
        arithmetic: Arithmetic,
    ):
        self._subject, self._module = subject, copy.deepcopy(module).eval()
        self._local, self._arithmetic = threading.local(), arithmetic
        self.layers = _layers_to_imitate(subject, self._module, probe, depth)

    @torch.no_grad()
    def features(self, clean: Example) -> list[Tensor]:
        """What to imitate for an example, given the same one without its perturbations."""
        if not hasattr(self._local, "module"):  # a module may keep state while it runs
            self._local.module = copy.deepcopy(self._module)
        with self._arithmetic.applied():
            _, outputs = self._run(self._local.module, [clean], to_the_end=False)
        return [output[0].float() for output in outputs]

    def losses(
        self, module: nn.Module, batch: Sequence[Example], *, with_task: bool
    ) -> tuple[Tensor, Tensor]:
        """Each example's loss in the task, or else 0, and its distance from the teacher."""
        task, distances = [], []
        for _, group in groupby(batch, lambda example: example.input.view.size):
            examples = list(group)
            losses, outputs = self._run(module, examples, to_the_end=with_task)
            outputs = [output.float() for output in outputs]
            task.append(outputs[0].new_zeros(len(examples)) if losses is None else losses)
            for example, *features in zip(examples, *outputs, strict=True):
                distances.append(_distance(features, example.features))
        return torch.cat(task), torch.stack(distances)

    def _run(
        self, module: nn.Module, batch: Sequence[Example], *, to_the_end: bool
    ) -> tuple[Tensor | None, list[Tensor]]:
        outputs, losses = [], None

        def keep(call: Call) -> None:
            outputs.append(call.output)
            if call.name == self.layers[-1] and not to_the_end:
                raise _Seen

        with watching(module, keep, self.layers), suppress(_Seen):
            losses = task_losses(self._subject, module, batch)
        return losses, outputs


def _distance(features: Sequence[Tensor], wanted: Sequence[Tensor]) -> Tensor:
    """The mean squared error as a share of the teacher's variance, averaged over the layers."""
    if not wanted:
        return features[0].new_zeros(())
    errors = [
        nn.functional.mse_loss(ours, theirs) / theirs.var().clamp(min=1e-6)
        for ours, theirs in zip(features, wanted, strict=True)
    ]
    return torch.stack(errors).mean()


def _layers_to_imitate(
    subject: wb.Subject, module: nn.Module, probe: Example, depth: float
) -> list[str]:
    """The last layers that learn and that all later ones depend on, in the order of their calls.

    In a residual network those are the ends of blocks, whose outputs have several readers.
    """
    calls: list[Call] = []
    loss = trace(subject, module, probe, calls.append)
    turns = Counter(call.name for call in calls)
    usable = [call for call in calls if call.name and turns[call.name] == 1 and _is_batch(call)]
    distinct = list({id(call.output): call for call in usable}.values())
    learning = distinct[: round(depth * len(distinct))]
    readers = _count_readers(loss)
    forks = [call for call in learning if readers[call.output.grad_fn] > 1]
    chosen = forks[-2:] + (learning[-2:] if depth == 1 or not forks else [])
    names = {call.name for call in chosen}
    return [call.name for call in calls if call.name in names]


def _is_batch(call: Call) -> bool:
    """Whether the output has several learnt features for each of the two images of a trace."""
    output = call.output
    learnt = isinstance(output, Tensor) and output.requires_grad
    return learnt and output.shape[:1] == (2,) and output.numel() > 2


def _count_readers(loss: Tensor) -> Counter[Any]:
    """How many operations read each result on the way to the loss."""
    readers: Counter[Any] = Counter()
    waiting = [loss.grad_fn]
    while waiting:
        for source, _ in getattr(waiting.pop(), "next_functions", ()):
            readers[source] += 1
            if readers[source] == 1:
                waiting.append(source)
    return readers
