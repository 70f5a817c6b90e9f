"""The optimizers, and the schedule of their learning rate."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from washboard_plugins.train.gradients import Map

_QUINTIC = (3.4445, -4.7750, 2.0315)
_NEWTON_SCHULZ_STEPS = 5
_MOMENTUM = 0.9
_ADAM_STEP = 0.2  # the usual root mean square of Adam's update, per unit of learning rate
_USUAL_WEIGHT = 0.05  # a root mean square
_WARM_UP = 0.05


class Muon:
    """Momentum, orthogonalised (Jordan et al. 2024) and sized like Adam's step (Liu et al. 2025).

    torch's own takes no convolutions, and works in bfloat16, which is slow on most CPUs. A layer
    whose weights start out large takes larger steps, since before a batch norm they can have any
    size, and it would otherwise hardly learn.
    """

    def __init__(self, weight: Tensor) -> None:
        self.weight, self.momentum = weight, torch.zeros_like(weight).flatten(1)
        boost = max(1, float(weight.detach().square().mean().sqrt()) / _USUAL_WEIGHT)
        self._size = _ADAM_STEP * boost * max(self.momentum.shape) ** 0.5

    @torch.no_grad()
    def step(self, rate: float) -> None:
        if self.weight.grad is not None:
            gradient = self.weight.grad.flatten(1)
            self.momentum.lerp_(gradient, 1 - _MOMENTUM)
            update = orthogonalised(gradient.lerp(self.momentum, _MOMENTUM))
            self.weight.sub_(update.reshape(self.weight.shape), alpha=rate * self._size)


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz steps.

    The steps act on its Gram matrix, which for a convolution is far the smaller of the two.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _QUINTIC
    matrix = matrix / matrix.norm().clamp(min=1e-12)
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), dtype=gram.dtype, device=gram.device)
    for _ in range(_NEWTON_SCHULZ_STEPS):
        factor = gram.addmm(gram, gram, beta=cubic, alpha=quintic).add_(identity, alpha=linear)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix


class Optimizers:
    """Muon for each matrix and kernel, if that is the `kind`, and Adam for the rest."""

    def __init__(self, kind: str, parameters: Sequence[Tensor]) -> None:
        self._muons = [Muon(weight) for weight in parameters if kind == "muon" and weight.ndim > 1]
        rest = [weight for weight in parameters if kind != "muon" or weight.ndim <= 1]
        self._adam = torch.optim.Adam([{"params": rest}], foreach=True)

    def step(self, rate: float, parallel: Map) -> None:
        list(parallel(lambda muon: muon.step(rate), self._muons))
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()

    def state(self) -> dict[str, Tensor]:
        """Their tensors, by flat names."""
        state = {f"muon.{index}": muon.momentum for index, muon in enumerate(self._muons)}
        for index, tensors in self._adam.state_dict()["state"].items():
            state |= {f"adam.{index}.{name}": tensor for name, tensor in tensors.items()}
        return state

    def restore(self, state: Mapping[str, Tensor]) -> None:
        for index, muon in enumerate(self._muons):
            muon.momentum.copy_(state[f"muon.{index}"])
        saved = self._adam.state_dict()
        for key, tensor in state.items():
            if key.startswith("adam."):
                _, position, name = key.split(".")
                saved["state"].setdefault(int(position), {})[name] = tensor
        self._adam.load_state_dict(saved)


def pace(step: int, steps: int) -> float:
    """The share of the peak learning rate: a short rise, then a straight fall to 0."""
    return min((step + 1) / (_WARM_UP * steps + 1), (steps - step) / ((1 - _WARM_UP) * steps), 1)
