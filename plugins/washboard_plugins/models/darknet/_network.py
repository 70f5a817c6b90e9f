"""A Darknet cfg as a torch module."""

import copy
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import washboard as wb
from washboard_plugins.models._suppression import Suppression
from washboard_plugins.models.darknet import _sections as sections
from washboard_plugins.models.darknet._cfg import Cfg, Layer
from washboard_plugins.models.darknet._output import Head, Output

_ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "linear": nn.Identity,
    "leaky": partial(nn.LeakyReLU, 0.1, inplace=True),
    "relu": partial(nn.ReLU, inplace=True),
    "mish": partial(nn.Mish, inplace=True),
    "swish": partial(nn.SiLU, inplace=True),
    "logistic": nn.Sigmoid,
}
_OBJECT_PRIOR = 0.01
_PIXELS_IN_CACHE = 420_000  # on a CPU, a larger batch takes longer per image


class DarknetModule(nn.Module):
    """Takes RGB in [0, 1]. Its weights are unset until they are loaded or initialised."""

    def __init__(self, cfg: Cfg, suppression: Suppression):
        super().__init__()
        self.layers = nn.ModuleList(map(_module, cfg.layers))
        self.sources = [layer.sources for layer in cfg.layers]
        self.last_reader = {
            source: index for index, sources in enumerate(self.sources) for source in sources
        }
        self.heads = {
            index: layer.section
            for index, layer in enumerate(cfg.layers)
            if isinstance(layer.section, sections.Yolo)
        }
        self.suppression = suppression

    def forward(self, images: Tensor) -> Output:
        size = (images.shape[2], images.shape[3])
        in_pieces = images.is_cpu and not self.training
        at_once = max(1, _PIXELS_IN_CACHE // math.prod(size)) if in_pieces else len(images)
        pieces = images.split(at_once)
        features = zip(*map(self._features, pieces), strict=True)
        pairs = zip(features, self.heads.values(), strict=True)
        heads = [Head.of(torch.cat(parts), section, size) for parts, section in pairs]
        return Output(heads, self.suppression)

    def _features(self, images: Tensor) -> list[Tensor]:
        kept = {-1: images.contiguous(memory_format=torch.channels_last)}
        for index, (layer, sources) in enumerate(zip(self.layers, self.sources, strict=True)):
            kept[index] = layer(*(kept[source] for source in sources))
            for source in sources:
                if self.last_reader[source] == index:
                    kept.pop(source, None)
        return [kept[index] for index in self.heads]

    @torch.no_grad()
    def initialise(self, seed: int = 0) -> None:
        """Random weights to train from, with heads that start out seeing few objects."""
        generator = torch.Generator().manual_seed(seed)
        for index, layer in enumerate(self.layers):
            if isinstance(layer, Convolution):
                nn.init.kaiming_uniform_(layer.conv.weight, math.sqrt(5), generator=generator)
                if layer.conv.bias is not None:
                    layer.conv.bias.zero_()
                    head = self.heads.get(index + 1)
                    if head:
                        layer.conv.bias.view(-1, 5 + head.classes)[:, 4:] = math.log(_OBJECT_PRIOR)


class DarknetNetwork(wb.TorchNetwork):
    @torch.no_grad()
    def quicker(self, batch: Tensor, /, **inputs: Tensor) -> nn.Module | None:
        """Return a copy whose batch norms are folded once, rather than on every call."""
        if not torch.backends.mkldnn.is_available():
            return None
        module = copy.deepcopy(self.function)
        for layer in list(module.modules()):
            if isinstance(layer, Convolution) and layer.norm and type(layer.conv) is nn.Conv2d:
                layer.conv.weight, layer.conv.bias = map(nn.Parameter, layer.folded())
                layer.norm, layer.frozen = None, True
        return module.to(memory_format=torch.channels_last)


class Convolution(nn.Module):
    def __init__(self, section: sections.Convolutional, channels: int):
        super().__init__()
        self.conv = nn.utils.skip_init(
            nn.Conv2d,
            channels,
            section.filters,
            section.size,
            section.stride,
            section.margin,
            groups=section.groups,
            bias=not section.batch_normalize,
        )
        self.norm = (
            nn.BatchNorm2d(section.filters, momentum=0.01) if section.batch_normalize else None
        )
        self.activation = _ACTIVATIONS[section.activation]()
        self.frozen = False

    def forward(self, features: Tensor) -> Tensor:
        conv, norm = self.conv, self.norm
        if self.frozen:
            # On one thread, conv2d would keep 1x1 kernels from oneDNN, which is quicker with them.
            layout: Any = conv.padding, conv.stride, conv.dilation, conv.groups
            return self.activation(
                torch.mkldnn_convolution(features, conv.weight, conv.bias, *layout)
            )
        if norm is None:
            return self.activation(conv(features))
        if norm.training or type(conv) is not nn.Conv2d:
            return self.activation(norm(conv(features)))
        return self.activation(
            functional.conv2d(features, *self.folded(), conv.stride, conv.padding, 1, conv.groups)
        )

    def folded(self) -> tuple[Tensor, Tensor]:
        """The kernel and bias that do the batch norm's work too."""
        norm = self.norm
        assert norm and norm.running_mean is not None and norm.running_var is not None
        gain = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        weight = self.conv.weight * gain[:, None, None, None]
        return weight, torch.addcmul(norm.bias, norm.running_mean, gain, value=-1)


class _Maxpool(nn.Module):
    def __init__(self, section: sections.Maxpool):
        super().__init__()
        self.window, self.stride = section.window, section.stride
        self.margins = (section.margins // 2, section.margins - section.margins // 2)

    def forward(self, features: Tensor) -> Tensor:
        padded = functional.pad(features, self.margins * 2, value=-math.inf)
        # Rows, then columns: far quicker for the wide windows of spatial pyramids.
        across = functional.max_pool2d(padded, (1, self.window), (1, self.stride))
        return functional.max_pool2d(across, (self.window, 1), (self.stride, 1))


class _Route(nn.Module):
    def __init__(self, section: sections.Route):
        super().__init__()
        self.groups, self.group = section.groups, section.group_id

    def forward(self, *inputs: Tensor) -> Tensor:
        if len(inputs) == self.groups == 1:
            return inputs[0]
        return torch.cat([part.chunk(self.groups, 1)[self.group] for part in inputs], 1)


class _Shortcut(nn.Module):
    def __init__(self, section: sections.Shortcut):
        super().__init__()
        self.activation = _ACTIVATIONS[section.activation]()

    def forward(self, first: Tensor, *others: Tensor) -> Tensor:
        return self.activation(sum(others, first))


def _module(layer: Layer) -> nn.Module:
    section = layer.section
    match section:
        case sections.Convolutional():
            return Convolution(section, layer.channels_in)
        case sections.Maxpool():
            return _Maxpool(section)
        case sections.Route():
            return _Route(section)
        case sections.Shortcut():
            return _Shortcut(section)
        case sections.Upsample():
            return nn.Upsample(scale_factor=section.stride)
        case sections.Dropout():
            return nn.Dropout(section.probability)
    return nn.Identity()  # a [yolo] layer's input is decoded later, if at all
