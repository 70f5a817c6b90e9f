"""A batch's gradient on several cores: each takes a part, and the parts are summed in order.

That is quicker than torch's own threads, which wait for each other after every small operation.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from washboard_plugins.train.method import Example

Map = Callable[..., Iterator[Any]]
"""The built-in `map`, or that of a pool of threads."""


def replicas_of(module: nn.Module, count: int) -> list[nn.Module]:
    """The module and copies that share its parameters, since it may keep state while it runs."""
    shared = {id(parameter): parameter for parameter in module.parameters()}
    return [module, *(copy.deepcopy(module, dict(shared)) for _ in range(count - 1))]


def set_gradients(
    replicas: Sequence[nn.Module],
    batch: Sequence[Example],
    losses_of: Callable[[nn.Module, Sequence[Example]], Tensor],
    objective: Callable[[Tensor], Tensor],
    parallel: Map,
) -> Tensor:
    """Give each parameter the gradient of the objective, and return each example's loss."""
    parameters = [parameter for parameter in replicas[0].parameters() if parameter.requires_grad]
    ends = [len(batch) * index // len(replicas) for index in range(len(replicas) + 1)]
    spans = [slice(start, stop) for start, stop in pairwise(ends)]
    parts = list(parallel(losses_of, replicas, [batch[span] for span in spans]))

    # The objective sees the whole batch, so it need not be a sum over the examples.
    losses = torch.cat(parts).detach().requires_grad_()
    [weights] = torch.autograd.grad(objective(losses), losses)

    def backward(part: Tensor, span: slice) -> Sequence[Tensor | None]:
        if not part.requires_grad:  # a detector may have found nothing in these images
            return [None] * len(parameters)
        return torch.autograd.grad(part, parameters, weights[span], allow_unused=True)

    for parameter, *shares in zip(parameters, *parallel(backward, parts, spans), strict=True):
        reached = [share for share in shares if share is not None]
        parameter.grad = (
            reduce(torch.add, reached, torch.zeros_like(parameter)) if reached else None
        )
    return losses.detach()
