"""Quicker ways to compute a step on a CPU."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode


def has_native_bfloat16() -> bool:
    """Where a CPU only emulates that type, it is slower than float32."""
    return bool(getattr(torch.cpu, "_is_avx512_bf16_supported", bool)())


@dataclass(frozen=True)
class Arithmetic:
    """How a forward pass is computed. The weights themselves stay in float32."""

    quick_kernels: bool = False
    bfloat16: bool = False

    @contextmanager
    def applied(self) -> Iterator[None]:
        kernels = _QuickKernels() if self.quick_kernels else nullcontext()
        with kernels, torch.autocast("cpu", torch.bfloat16, enabled=self.bfloat16):
            yield


class _QuickKernels(TorchFunctionMode):
    """Replaces two operations that would each take a third of a small network's step."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.elu and kwargs == {"alpha": 1, "inplace": False}:
            return _Elu.apply(*args)
        if func is functional.conv2d and not kwargs and _is_strided_depthwise(*args):
            with torch.autocast("cpu", enabled=False):  # its gradient is slow in bfloat16
                return func(args[0].float(), *args[1:]).to(args[0].dtype)
        return func(*args, **kwargs)


def _is_strided_depthwise(
    features: Tensor, weight: Tensor, bias: Any = None, stride: Any = 1, *rest: Any
) -> bool:
    return weight.shape[1] == 1 and stride not in (1, (1, 1))


class _Elu(torch.autograd.Function):
    """Through `exp2`, which is far quicker than the `expm1` that torch uses."""

    @staticmethod
    def forward(ctx: Any, features: Tensor) -> Tensor:
        slope = features.clamp(max=0).mul_(math.log2(math.e)).exp2_()
        ctx.save_for_backward(slope)
        return (slope - 1).clamp_(min=features)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        [slope] = ctx.saved_tensors
        return gradient * slope
