"""Copies of a torch module that workers can call side by side. This module imports torch."""

import copy
import inspect
import math

import torch
from torch import Tensor, nn

from washboard.inference.outputs import map_arrays

_ROUNDING = 1e-4  # of an output's largest value


def replica(module: nn.Module) -> nn.Module:
    """A copy that shares the weights."""
    shared = {id(p): nn.Parameter(p.detach(), False) for p in module.parameters()}
    return copy.deepcopy(module, shared)


def can_copy(module: nn.Module) -> bool:
    for part in module.modules():
        # A copy's closures would still point at the original.
        callables = (*part._forward_hooks.values(), *part._forward_pre_hooks.values())
        if any(inspect.isfunction(f) and f.__closure__ for f in (*callables, *vars(part).values())):
            return False
    try:
        replica(module)
    except Exception:
        return False
    return True


class QuickElu(nn.ELU):
    """The same function through `exp2`, in under half the time that torch's `expm1` takes."""

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad or input.ndim != 4:
            return super().forward(input)
        curve = input.clamp(max=0).mul_(math.log2(math.e)).exp2_().sub_(1)
        return torch.maximum(input, curve, out=input if self.inplace else curve)


@torch.no_grad()
def tuned_replica(module: nn.Module, batch: Tensor, /, **inputs: Tensor) -> nn.Module | None:
    """A replica with its kernels channels last, which is quicker on a CPU, if it answers alike.

    A module may not: `view`, for one, fails on what such a convolution gives.
    """
    if not any(weights.ndim == 4 for weights in module.parameters()):
        return None
    try:
        quick = replica(module).to(memory_format=torch.channels_last)
        for part in quick.modules():
            if type(part) is nn.ELU and part.alpha == 1:
                part.__class__ = QuickElu
        before = _tensors(replica(module)(batch.clone(), **copy.deepcopy(inputs)))
        after = _tensors(replica(quick)(batch.clone(), **copy.deepcopy(inputs)))
        alike = before and all(_close(*pair) for pair in zip(before, after, strict=True))
    except Exception:
        return None
    return quick if alike else None


def _tensors(output: object) -> list[Tensor]:
    found: list[Tensor] = []
    map_arrays(lambda array: found.append(torch.as_tensor(array).double()), output)
    return found


def _close(before: Tensor, after: Tensor) -> bool:
    largest = float(before.abs().max()) if before.numel() else 0
    return before.shape == after.shape and torch.allclose(before, after, 0, _ROUNDING * largest)
