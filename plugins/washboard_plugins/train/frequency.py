"""The frequency branch of Shen et al. (2021). This module imports torch."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor, nn

_MARK = ".spectrum.weight"


class FrequencyBranch(nn.Module):
    """A convolution with one more input channel: the log magnitude of the image's spectrum.

    That channel's weights are kept apart and start at 0, so the model answers as it did before.
    """

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.image, self.spectrum = convolution, copy.deepcopy(convolution)
        self.spectrum.in_channels, self.spectrum.bias = 1, None
        self.spectrum.weight = nn.Parameter(torch.zeros_like(convolution.weight[:, :1]))

    def forward(self, images: Tensor) -> Tensor:
        spectrum = torch.fft.fft2(images.mean(1, keepdim=True), norm="ortho")
        magnitude = torch.fft.fftshift(spectrum.abs(), (-2, -1)).log1p()
        return self.image(images) + self.spectrum(magnitude)


def add_frequency_branch(module: nn.Module, layer: str) -> None:
    """Give the convolution of this name the branch."""
    parent, _, name = layer.rpartition(".")
    convolution = module.get_submodule(layer)
    if isinstance(convolution, nn.Conv2d):
        setattr(module.get_submodule(parent), name, FrequencyBranch(convolution))


def restore_frequency_branch(module: nn.Module, keys: Iterable[str]) -> None:
    """Add the branch if the state dict with these keys was trained with one."""
    saved = {key.removesuffix(_MARK) for key in keys if key.endswith(_MARK)}
    for layer in saved & dict(module.named_modules()).keys():
        add_frequency_branch(module, layer)
