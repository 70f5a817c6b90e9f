"""Reads feature maps out of a torch model as it runs, and leaves the model as it was."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

import washboard as wb
from washboard import tools
from washboard_plugins._layers import Call, watching

_STRIDES = (3, 40)  # a finer map would let the decoder copy the frame; a coarser one is pooled


@dataclass(frozen=True)
class Layer:
    name: str
    channels: int
    size: wb.Size


def output_and_maps(
    subject: wb.Subject, prepared: wb.Input, layers: Sequence[str]
) -> tuple[Any, list[Tensor]]:
    """One pass of the model, and the 1xCxHxW maps of those layers."""
    maps: dict[str, Tensor] = {}

    def keep(name: str, output: Tensor) -> None:
        if name in layers:
            maps[name] = output[:1].to(torch.float32, copy=True)  # the model may overwrite it

    with _listening(subject, keep, layers):
        output = subject.output([prepared])
    if missing := [name for name in layers if name not in maps]:
        raise wb.InputError(
            f"the monitor reads the layer {missing[0]}, which this model did not run. Load the "
            "model as it was loaded for `monitor fit`, or fit again."
        )
    return output, [maps[name] for name in layers]


def find_layers(subject: wb.Subject, prepared: wb.Input, names: Sequence[str] = ()) -> list[Layer]:
    """The named layers, or else the encoder's widest at each resolution. The finest is first."""
    calls: list[Layer] = []

    def note(name: str, output: Tensor) -> None:
        calls.append(Layer(name, output.shape[1], (output.shape[2], output.shape[3])))

    with _listening(subject, note):
        subject.output([prepared])
    known = {layer.name: layer for layer in calls}
    if not known:
        raise wb.InputError(
            "No layer of the model gives an (N, C, h, w) feature map for the decoder to read. "
            "Make its encoder's stages modules of their own."
        )
    for name in names:
        if name not in known:
            raise wb.InputError(
                f"--layer {name}: no layer of that name gives an (N, C, h, w) feature map. "
                f"{tools.suggest(name, known)}"
            )
    once = [layer for layer in calls if sum(layer.name == other.name for other in calls) == 1]
    chosen = [known[name] for name in dict.fromkeys(names)]
    return sorted(chosen or _encoder(once or calls, prepared.view.size), key=_area, reverse=True)


def _encoder(calls: list[Layer], size: wb.Size) -> list[Layer]:
    def fits(layer: Layer) -> bool:
        down, across = size[0] / layer.size[0], size[1] / layer.size[1]
        return _STRIDES[0] <= down <= _STRIDES[1] and 2 / 3 < down / across < 3 / 2

    def widest(layers: list[Layer], size: wb.Size) -> Layer:
        # Of equals the last, which is the whole block rather than one of its parts.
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
        if (
            call.name
            and isinstance(output, Tensor)
            and output.ndim == 4
            and output.is_floating_point()
        ):
            listener(call.name, output)

    with torch_network(subject).module() as model, watching(model, hear, only):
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
