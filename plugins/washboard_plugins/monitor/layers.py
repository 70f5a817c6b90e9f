"""Reads feature maps out of a torch model as it runs, and leaves the model as it was."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import washboard as wb
from washboard import tools
from washboard_plugins._layers import Call, watching_network

# A finer map would let the decoder copy the frame, and a coarser one has been pooled.
_FINEST_STRIDE, _COARSEST_STRIDE = 3, 40


@dataclass(frozen=True)
class Layer:
    name: str
    channels: int
    size: wb.Size


def output_and_maps(
    subject: wb.Subject, prepared: wb.Input, layers: Sequence[str]
) -> tuple[Any, list[Tensor]]:
    """Run the model once, and return its output and the 1xCxHxW maps of those layers."""
    maps: dict[str, Tensor] = {}

    def keep(name: str, output: Tensor) -> None:
        if name in layers:
            maps[name] = output[:1].to(torch.float32, copy=True)  # the model may overwrite it

    with _listening(subject, keep, layers):
        output = subject.output([prepared])
    missing = [name for name in layers if name not in maps]
    if missing:
        raise wb.InputError(
            f"the monitor reads the layer {missing[0]}, which this model did not run. Load the "
            "model as it was loaded for `monitor fit`, or fit again."
        )
    return output, [maps[name] for name in layers]


def find_layers(subject: wb.Subject, prepared: wb.Input, names: Sequence[str] = ()) -> list[Layer]:
    """Return the named layers, or else the encoder's widest at each resolution, finest first."""
    calls: list[Layer] = []

    def note(name: str, output: Tensor) -> None:
        calls.append(Layer(name, output.shape[1], (output.shape[2], output.shape[3])))

    with _listening(subject, note):
        subject.output([prepared])
    known = {layer.name: layer for layer in calls}
    if not known:
        raise wb.InputError(
            "No layer of the model gives an (N, C, h, w) feature map for the monitor to read. "
            "Make its encoder's stages modules of their own."
        )
    for name in names:
        if name not in known:
            raise wb.InputError(
                f"--layer {name}: no layer of that name gives an (N, C, h, w) feature map. "
                f"{tools.suggest(name, known)}"
            )
    chosen = [known[name] for name in dict.fromkeys(names)]
    if not chosen:
        # A module that runs twice, such as a shared ReLU, does not stand for one place.
        runs = Counter(layer.name for layer in calls)
        once = [layer for layer in calls if runs[layer.name] == 1]
        chosen = _encoder(once or calls, prepared.view.size)
    return sorted(chosen, key=_area, reverse=True)


def _encoder(calls: list[Layer], size: wb.Size) -> list[Layer]:
    """Choose one layer at each resolution, on the way down to the coarsest."""

    def fits(layer: Layer) -> bool:
        down, across = size[0] / layer.size[0], size[1] / layer.size[1]
        return _FINEST_STRIDE <= down <= _COARSEST_STRIDE and 2 / 3 < down / across < 3 / 2

    def widest(layers: list[Layer], size: wb.Size) -> Layer:
        # Of equals this takes the last, which is the whole block rather than one of its parts.
        return max(
            (layer for layer in layers[::-1] if layer.size == size),
            key=lambda layer: layer.channels,
        )

    usable = list(filter(fits, calls)) or [max(calls[::-1], key=lambda layer: layer.channels)]
    deepest = widest(usable, min(usable, key=_area).size)
    encoder = usable[: usable.index(deepest) + 1]
    return [widest(encoder, size) for size in dict.fromkeys(layer.size for layer in encoder)]


def _area(layer: Layer) -> int:
    return layer.size[0] * layer.size[1]


@contextmanager
def _listening(
    subject: wb.Subject, listener: Callable[[str, Tensor], None], only: Sequence[str] | None = None
) -> Iterator[None]:
    def hear(call: Call) -> None:
        output = call.output
        is_map = isinstance(output, Tensor) and output.ndim == 4 and output.is_floating_point()
        if call.name and is_map:
            listener(call.name, output)

    with watching_network(torch_network(subject), hear, only):
        yield


def torch_network(subject: wb.Subject) -> wb.TorchNetwork:
    if not isinstance(subject.network, wb.TorchNetwork):
        raise wb.InputError(
            f"A monitor reads the model's inner layers, which a model of type "
            f"{subject.model.name} does not show. Load it as a torch model."
        )
    if subject.memory:
        raise wb.InputError(
            "A monitor reads one frame at a time, and this model also uses earlier ones."
        )
    return subject.network
