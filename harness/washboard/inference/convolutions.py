"""Convolutions for an x86 CPU whose kernels are prepared once. This module imports torch.

Torch lays a kernel out for oneDNN again at every call, which can cost as much as the convolution.
The operators used here are those that `torch.compile` uses to avoid that.
"""

from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from washboard.inference.winograd import Winograd

_IMAGE_CHANNELS = 4  # at most
_FEWEST_WEIGHTS = 8192  # a smaller kernel is prepared in no time
_WIDE = 64  # with fewer channels, Winograd's transforms cost what they save
_VERY_WIDE = 256  # such a layer has few pixels, and large tiles would make its kernel too large
_UNDILATED_AND_UNGROUPED = [1, 1], 1
_NO_ACTIVATION: tuple[Any, ...] = "none", [], ""


def prepare_convolutions(module: nn.Module) -> None:
    """Change the convolutions of a replica, whose weights must then stay as they are."""
    vectors = torch.backends.cpu.get_cpu_capability()
    if vectors not in ("AVX2", "AVX512") or not torch.backends.mkldnn.is_available():
        return
    for layer in module.modules():
        if type(layer) is nn.Conv2d and _is_plain(layer):
            kind = _kernel_for(layer, vectors)
            if kind is not None:
                layer.__class__ = _PreparedConv2d
                vars(layer)["kernel"] = kind(layer)


def _is_plain(layer: nn.Conv2d) -> bool:
    padded_with_zeros = layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    stored = isinstance(layer.weight, nn.Parameter)  # and not computed by a hook
    return padded_with_zeros and stored and layer.groups == 1 and layer.dilation == (1, 1)


def _kernel_for(layer: nn.Conv2d, vectors: str) -> "type[_Kernel] | None":
    if layer.in_channels <= _IMAGE_CHANNELS and layer.stride[0] == layer.stride[1] > 1:
        return _FirstKernel
    keeps_size = (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
    is_wide = min(layer.in_channels, layer.out_channels) >= _WIDE
    # Wider vectors speed up a direct convolution more than they do Winograd's copying.
    if keeps_size and is_wide and vectors == "AVX2":
        return _WinogradKernel
    return _Kernel if layer.weight.numel() >= _FEWEST_WEIGHTS else None


class _Kernel:
    """A layer's weights, prepared on first use. Every worker's copy of the layer shares them."""

    def __init__(self, layer: nn.Conv2d):
        self.weight = layer.weight.detach()
        self.bias = None if layer.bias is None else layer.bias.detach()
        self.padding: Any = layer.padding
        self.stride: Any = layer.stride
        self._forwards: Tensor | None = None
        self._backwards: Tensor | None = None

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def answer(self, images: Tensor) -> Tensor:
        """The layer's output, by a direct convolution."""
        geometry = self.padding, self.stride, *_UNDILATED_AND_UNGROUPED
        if self._forwards is None:  # for another size of input, oneDNN adapts the layout itself
            lay_out = torch.ops.mkldnn._reorder_convolution_weight
            self._forwards = lay_out(self.weight, *geometry, images.shape)
        convolve = torch.ops.mkldnn._convolution_pointwise
        return convolve(images, self._forwards, self.bias, *geometry, *_NO_ACTIVATION)

    def forward(self, images: Tensor) -> Tensor:
        """The output in a pass that takes a gradient, where it may round a little more."""
        return self.answer(images)

    def backward(self, gradient: Tensor, size: torch.Size) -> Tensor:
        """Return the gradient of an input of this height and width, given that of the output."""
        sides = zip(size, self.padding, self.weight.shape[2:], self.stride, strict=True)
        unread = [(side + 2 * padding - taps) % stride for side, padding, taps, stride in sides]
        geometry = self.padding, unread, self.stride, *_UNDILATED_AND_UNGROUPED
        if self._backwards is None:
            lay_out = torch.ops.mkldnn._reorder_convolution_transpose_weight
            self._backwards = lay_out(self.weight, *geometry, gradient.shape)
        convolve = torch.ops.mkldnn._convolution_transpose_pointwise
        return convolve(gradient, self._backwards, None, *geometry, *_NO_ACTIVATION)


class _FirstKernel(_Kernel):
    """Spares the work that oneDNN wastes on padding an image's 3 channels to a whole vector.

    The gradient of each square of pixels that one stride covers is found as channels of one pixel.
    """

    def backward(self, gradient: Tensor, size: torch.Size) -> Tensor:
        squares = functional.conv_transpose2d(gradient, self._by_squares)
        pixels = functional.pixel_shuffle(squares, self.stride[0])
        # Cut off the layer's padding, and add zeros for the last pixels if it never read them.
        (top, left), (height, width) = self.padding, pixels.shape[2:]
        return functional.pad(pixels, (-left, size[1] + left - width, -top, size[0] + top - height))

    @cached_property
    def _by_squares(self) -> Tensor:
        stride, (height, width) = self.stride[0], self.weight.shape[2:]
        whole_squares = functional.pad(self.weight, (0, -width % stride, 0, -height % stride))
        squares = functional.pixel_unshuffle(whole_squares, stride)
        return squares.contiguous(memory_format=torch.channels_last)


class _WinogradKernel(_Kernel):
    """Takes gradients in fewer multiplications. An answer that is scored does not use them."""

    def forward(self, images: Tensor) -> Tensor:
        output = self._transformed[0](images)
        return output if self.bias is None else output.add_(self.bias[:, None, None])

    def backward(self, gradient: Tensor, size: torch.Size) -> Tensor:
        return self._transformed[1](gradient)

    @cached_property
    def _transformed(self) -> tuple[Winograd, Winograd]:
        """The kernel, and its mirror image, which carries a gradient back."""
        tile = 2 if min(self.weight.shape[:2]) >= _VERY_WIDE else 4
        mirrored = self.weight.flip(2, 3).transpose(0, 1)
        return Winograd(self.weight, tile), Winograd(mirrored, tile)


class _PreparedConv2d(nn.Conv2d):
    kernel: _Kernel

    def forward(self, input: Tensor) -> Tensor:
        usual = input.ndim == 4 and input.dtype == torch.float32 and input.numel() > 0
        if not usual or torch.is_autocast_enabled("cpu"):
            return super().forward(input)
        if not torch.is_grad_enabled():
            return self.kernel.answer(input)
        return (
            _Convolve.apply(input, self.kernel) if input.requires_grad else super().forward(input)
        )


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, kernel: _Kernel) -> Tensor:
        ctx.kernel, ctx.size = kernel, images.shape[2:]
        return kernel.forward(images).detach()  # autograd would not let a view change in place

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.kernel.backward(gradient, ctx.size), None
