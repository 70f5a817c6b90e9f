"""Calls to the model under attack, in batches that fit its memory."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

import washboard as wb

Loss = Callable[[Any, Sequence[Any], Sequence[wb.View]], Tensor]
"""Like `Task.loss`: from a batch's output, targets and views to a value for each image."""

_INPUT_PIXELS = 2_000_000  # in one batch on a GPU
_FRAME_PIXELS = 8_000_000  # an attack holds several float copies of each frame
_SMALL_PIXELS = 70_000  # beyond this, a larger batch saves a CPU next to nothing


def share_of_batch(subject: wb.Subject, view: wb.View) -> float:
    """Return how much of the largest worthwhile batch one image takes."""
    small = subject.network.device == "cpu" and not subject.network.fixed_batch
    most = _SMALL_PIXELS if small else _INPUT_PIXELS
    return max(view.size[0] * view.size[1] / most, view.frame[0] * view.frame[1] / _FRAME_PIXELS)


class Caller:
    """Evaluates changes to inputs. A batch that runs out of memory is halved, and stays so.

    `changes` is one stacked tensor, or a list where the frames differ in size.
    """

    def __init__(self, subject: wb.Subject, view: wb.View):
        self.subject = subject
        network = subject.network
        self.device = network.device if network.differentiable else "cpu"
        fitting = network.fixed_batch or max(1, int(1 / share_of_batch(subject, view)))
        self._size = min(fitting, subject.batch_size or fitting)

    def tensor(self, array: wb.Array) -> Tensor:
        return torch.from_numpy(array).to(self.device)

    @torch.no_grad()
    def losses(
        self, inputs: Sequence[wb.Input], changes: Any, targets: Sequence[Any], loss: Loss | None
    ) -> Tensor:
        def evaluate(span: slice) -> Tensor:
            return self.subject.loss(inputs[span], changes[span], targets[span], loss)

        return torch.cat(self._in_batches(evaluate, len(inputs)))

    @torch.enable_grad()
    def gradients(
        self, inputs: Sequence[wb.Input], changes: Any, targets: Sequence[Any], loss: Loss | None
    ) -> tuple[Tensor, Any]:
        """Return the losses, and their gradients in the form of `changes`.

        Where `loss` gives several columns, the gradient is the first one's. The model's own `grad`
        fields are not touched.
        """
        stacked = isinstance(changes, Tensor)

        def evaluate(span: slice) -> tuple[Tensor, Sequence[Tensor]]:
            given = [changes[span]] if stacked else changes[span]
            leaves = [change.detach().requires_grad_() for change in given]
            with self._turn():
                deltas = leaves[0] if stacked else leaves
                losses = self.subject.loss(inputs[span], deltas, targets[span], loss)
                if not losses.requires_grad:
                    return losses, [torch.zeros_like(leaf) for leaf in leaves]
                total = losses.reshape(len(losses), -1)[:, 0].sum()
                return losses.detach(), torch.autograd.grad(total, leaves, materialize_grads=True)

        losses, parts = zip(*self._in_batches(evaluate, len(inputs)), strict=True)
        gradients = [gradient for part in parts for gradient in part]
        if not stacked:
            return torch.cat(losses), gradients
        return torch.cat(losses), gradients[0] if len(gradients) == 1 else torch.cat(gradients)

    def _turn(self) -> AbstractContextManager[Any]:
        """Hold a GPU from the forward pass to the backward one, so that it holds one graph."""
        network = self.subject.network
        if isinstance(network, wb.TorchNetwork) and network.device != "cpu":
            return network.module()
        return nullcontext()

    def _in_batches(self, evaluate: Callable[[slice], Any], count: int) -> list[Any]:
        results, start = [], 0
        while start < count:
            size = min(self._size, count - start)
            try:
                results.append(evaluate(slice(start, start + size)))
                start += size
            except (torch.OutOfMemoryError, MemoryError):
                if size == 1:
                    raise
                self._size = size // 2
        return results


def no_gradient_error(sample: str) -> wb.InputError:
    return wb.InputError(
        f"the gradient for sample {sample} is all zero, so the attack would prove nothing. The "
        "model may round, threshold or detach its input, run under no_grad, or saturate its "
        "output. Have it return raw scores, attack a `surrogate`, or use `auto` or `square`, "
        "which can do without gradients."
    )
