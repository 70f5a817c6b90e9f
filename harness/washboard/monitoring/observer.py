"""A model with a decoder attached: one pass gives its prediction and an observation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch

from washboard.api.predictor import Observation, Predictor
from washboard.arrays import Array
from washboard.inference.subject import Input, Subject
from washboard.monitoring.decoder import Decoder, Example
from washboard.monitoring.layers import output_and_maps, torch_network
from washboard.tools.fingerprint import digest
from washboard.tools.messages import blame


@dataclass(frozen=True, eq=False)
class Observer:
    subject: Subject
    layers: Sequence[str]
    decoder: Decoder

    def __post_init__(self) -> None:
        self.decoder.to(self.subject.network.device)

    def example(self, one: Input) -> Example:
        _, maps = output_and_maps(self.subject, one, self.layers)
        return maps, torch.from_numpy(self._pixels(one))[None].to(maps[0].device)

    def observe(self, one: Input) -> tuple[Any, Observation]:
        """The task's prediction, exactly as without the decoder, and what predictors may see."""
        output, maps = output_and_maps(self.subject, one, self.layers)
        with torch.no_grad():
            rebuilt = self.decoder(maps, one.view.size)[0].clamp_(0, 1).cpu().numpy()
        [prediction] = self.subject.decode(output, [one])
        ask = partial(self._output_for, one)
        return prediction, Observation(self._pixels(one), rebuilt, one.view, output, ask)

    def _pixels(self, one: Input) -> Array:
        """The picture and its unrounded change as one, so that no predictor can tell them apart."""
        pixels = np.multiply(one.image.transpose(2, 0, 1), np.float32(1 / 255), order="C")
        if one.change is not None:
            pixels += np.tensordot(np.linalg.inv(self.subject.preprocessing.colour), one.change, 1)
        return pixels

    def _output_for(self, like: Input, pixels: Array) -> Any:
        change = np.tensordot(self.subject.preprocessing.colour, pixels, 1)
        return self.subject.output([Input(like.view, np.zeros_like(like.image), change)])


def signals_of(predictor: Predictor, seen: Observation) -> dict[str, float]:
    with blame(f"The {predictor.name} predictor failed"):
        return {name: float(value) for name, value in predictor.signals(seen).items()}


def weights_digest(subject: Subject) -> str:
    """The same for the same weights, whether they come from a file or as an object."""
    return digest(dict(torch_network(subject).function.state_dict()))
