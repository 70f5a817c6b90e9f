"""Loading a Darknet network's weights."""

import struct
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

import washboard as wb
from washboard_plugins.models._files import refuse_pointer
from washboard_plugins.models._weights import load_weights as load_state_dict
from washboard_plugins.models.darknet._network import Convolution, DarknetModule

_VERSION = struct.Struct("<3i")


def load_weights(module: DarknetModule, path: Path, prefix: str | None = None) -> None:
    """From Darknet's own format, or from a state dict."""
    if path.suffix.lower() in {".safetensors", ".pt", ".pth", ".ckpt"}:
        load_state_dict(module, path, prefix)
    else:
        refuse_pointer(path)
        _load_floats(module, path, _header_length(path))


def stored_tensors(module: DarknetModule) -> list[Tensor]:
    """The tensors that a .weights file holds, in its order."""
    tensors = []
    for layer in module.layers:
        if isinstance(layer, Convolution):
            norm = layer.norm
            first = [norm.bias, norm.weight, norm.running_mean, norm.running_var] if norm else []
            tensors += [*first, layer.conv.bias, layer.conv.weight]
    return [tensor for tensor in tensors if tensor is not None]


def _header_length(path: Path) -> int:
    with path.open("rb") as file:
        major, minor, _ = _VERSION.unpack(file.read(_VERSION.size).ljust(_VERSION.size, b"\xff"))
    if not (0 <= major <= 1000 and 0 <= minor <= 1000):
        raise wb.InputError(f"{path} has no Darknet header. Give a .weights or .safetensors file.")
    return _VERSION.size + (8 if major * 10 + minor >= 2 else 4)  # the count of images seen


@torch.no_grad()
def _load_floats(module: DarknetModule, path: Path, header: int) -> None:
    tensors = stored_tensors(module)
    needed, size = header + 4 * sum(map(torch.numel, tensors)), path.stat().st_size
    if size != needed:
        raise wb.InputError(
            f"{path} has {size:,} bytes, but the cfg needs {needed:,}. Check that the two belong "
            "together, and that the file is whole."
        )
    with path.open("rb") as file:
        file.seek(header)
        for tensor in tensors:
            tensor.copy_(torch.from_numpy(np.fromfile(file, "<f4", tensor.numel())).view_as(tensor))
