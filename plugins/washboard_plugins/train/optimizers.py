"""The optimizers, and the schedule of their learning rate."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

_QUINTIC = (3.4445, -4.7750, 2.0315)
_MOMENTUM = 0.9
_ADAM_STEP = 0.2  # the usual root mean square of Adam's update, per unit of learning rate
_WARM_UP = 0.05


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised (Jordan et al. 2024) and sized like Adam's step (Liu et al. 2025).

    torch's own takes no convolutions, and works in bfloat16, which is slow on most CPUs.
    """

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            if weight.grad is not None:
                gradient = weight.grad.flatten(1)
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(gradient))
                momentum.lerp_(gradient, 1 - _MOMENTUM)
                update = orthogonalised(gradient.lerp(momentum, _MOMENTUM))
                size = group["lr"] * _ADAM_STEP * max(update.shape) ** 0.5
                weight.sub_(update.reshape(weight.shape), alpha=size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    a, b, c = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix


def optimizers(kind: str, parameters: Sequence[Tensor]) -> list[torch.optim.Optimizer]:
    """Muon takes the matrices and kernels, and leaves the rest to Adam."""
    matrices = [parameter for parameter in parameters if kind == "muon" and parameter.ndim > 1]
    rest = [parameter for parameter in parameters if kind != "muon" or parameter.ndim <= 1]
    return [make(some) for make, some in ((Muon, matrices), (torch.optim.Adam, rest)) if some]


def pace(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short rise, then a straight fall to 0."""
    return min((step + 1) / (_WARM_UP * steps + 1), (steps - step) / ((1 - _WARM_UP) * steps), 1)
