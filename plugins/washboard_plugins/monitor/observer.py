"""A model with a decoder attached: one pass gives its prediction and an observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.decoder import Decoder, Example
from washboard_plugins.monitor.layers import output_and_maps, torch_network
from washboard_plugins.monitor.predictor import Observation, Predictor


@dataclass(frozen=True, eq=False)
class Observer:
    subject: wb.Subject
    layers: Sequence[str]
    decoder: Decoder

    def __post_init__(self) -> None:
        self.decoder.to(self.subject.network.device)

    def example(self, prepared: wb.Input) -> Example:
        _, maps = output_and_maps(self.subject, prepared, self.layers)
        return maps, torch.from_numpy(self._pixels(prepared))[None].to(maps[0].device)

    def observe(self, prepared: wb.Input) -> tuple[Any, Observation]:
        """The task's prediction, exactly as without the decoder, and what predictors may see."""
        output, maps = output_and_maps(self.subject, prepared, self.layers)
        with torch.no_grad():
            rebuilt = self.decoder(maps, prepared.view.size)[0].clamp_(0, 1).cpu().numpy()
        [prediction] = self.subject.decode(output, [prepared])
        ask = partial(self._output_for, prepared)
        return prediction, Observation(self._pixels(prepared), rebuilt, prepared.view, output, ask)

    def _pixels(self, prepared: wb.Input) -> wb.Array:
        """The picture and its unrounded change as one, so that no predictor can tell them apart."""
        pixels = np.multiply(prepared.image.transpose(2, 0, 1), np.float32(1 / 255), order="C")
        if prepared.change is not None:
            pixels += np.tensordot(
                np.linalg.pinv(self.subject.preprocessing.colour), prepared.change, 1
            )
        return pixels

    def _output_for(self, like: wb.Input, pixels: wb.Array) -> Any:
        change = np.tensordot(self.subject.preprocessing.colour, pixels, 1)
        return self.subject.output(
            [replace(like, image=np.zeros_like(like.image), change=change, processed=None)]
        )


def signals_of(predictor: Predictor, seen: Observation) -> dict[str, float]:
    with tools.blame(f"The {predictor.name} predictor failed"):
        return {name: float(value) for name, value in predictor.signals(seen).items()}


def weights_digest(subject: wb.Subject) -> str:
    """The same for the same weights, whether they come from a file or as an object."""
    return tools.digest(dict(torch_network(subject).function.state_dict()))
