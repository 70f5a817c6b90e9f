"""Quicker convolutions for the passes that take an image's gradient. This module imports torch.

An attack makes hundreds of those for each image. An answer that is scored takes no gradient, so it
always comes from torch's own convolution.
"""

from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from washboard.inference.winograd import Winograd

_IMAGE_CHANNELS = 4  # at most
_WIDE = 64  # with fewer channels, Winograd's transforms cost what they save
_VERY_WIDE = 256  # such a layer has few pixels, and large tiles would make its kernel too large


def quicken_gradients(module: nn.Module) -> None:
    """Change the convolutions of a replica, whose weights must then stay as they are."""
    # Wider vectors speed up a direct convolution more than they do the copying that these need.
    if torch.backends.cpu.get_cpu_capability() != "AVX2":
        return
    for layer in module.modules():
        if type(layer) is not nn.Conv2d or not _is_plain(layer):
            continue
        if layer.in_channels <= _IMAGE_CHANNELS and min(layer.stride) > 1:
            layer.__class__ = _QuickConv2d
            vars(layer)["passes"] = _FirstLayer(layer)
        elif _suits_winograd(layer):
            layer.__class__ = _QuickConv2d
            vars(layer)["passes"] = _WideLayer(layer)


def _is_plain(layer: nn.Conv2d) -> bool:
    padded_with_zeros = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    stored = isinstance(layer.weight, nn.Parameter)  # and not computed by a hook
    return padded_with_zeros and stored and layer.groups == 1 and layer.dilation == (1, 1)


def _suits_winograd(layer: nn.Conv2d) -> bool:
    keeps_size = (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
    return keeps_size and min(layer.in_channels, layer.out_channels) >= _WIDE


class _Passes:
    """A layer without its bias, in both directions. Every worker's copy of the layer shares it."""

    def __init__(self, layer: nn.Conv2d):
        self.weight = layer.weight.detach()
        self.geometry: dict[str, Any] = {"stride": layer.stride, "padding": layer.padding}

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def forward(self, images: Tensor) -> Tensor:
        return functional.conv2d(images, self.weight, **self.geometry)

    def backward(self, gradient: Tensor, size: torch.Size) -> Tensor:
        """Return the gradient of an input of this height and width, given that of the output."""
        raise NotImplementedError


class _FirstLayer(_Passes):
    """Spares the work that torch wastes on padding an image's 3 channels to 8."""

    def backward(self, gradient: Tensor, size: torch.Size) -> Tensor:
        patches = self.weight.flatten(1).T @ gradient.flatten(2)
        return functional.fold(patches, size, self.weight.shape[2:], **self.geometry)


class _WideLayer(_Passes):
    def forward(self, images: Tensor) -> Tensor:
        return self._kernels[0](images)

    def backward(self, gradient: Tensor, size: torch.Size) -> Tensor:
        return self._kernels[1](gradient)

    @cached_property
    def _kernels(self) -> tuple[Winograd, Winograd]:
        """The kernel, and its mirror image, which carries a gradient back."""
        tile = 2 if min(self.weight.shape[:2]) >= _VERY_WIDE else 4
        mirrored = self.weight.flip(2, 3).transpose(0, 1)
        return Winograd(self.weight, tile), Winograd(mirrored, tile)


class _QuickConv2d(nn.Conv2d):
    passes: _Passes

    def forward(self, input: Tensor) -> Tensor:
        usual = input.ndim == 4 and input.dtype == torch.float32
        if not (input.requires_grad and usual) or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        output = _Convolve.apply(input, self.passes)
        return output if self.bias is None else output.add_(self.bias[:, None, None])


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, passes: _Passes) -> Tensor:
        ctx.passes, ctx.size = passes, images.shape[2:]
        return passes.forward(images).detach()  # autograd would not let a view change in place

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.passes.backward(gradient, ctx.size), None
