"""A model with the monitor's networks attached: one pass gives a prediction and an observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

import washboard as wb
from washboard import tools
from washboard_plugins.monitor.critic import Critic, Evidence, black_cells
from washboard_plugins.monitor.decoder import Decoder, MapsAndPixels
from washboard_plugins.monitor.layers import output_and_maps, torch_network
from washboard_plugins.monitor.predictor import Observation, Predictor, Review
from washboard_plugins.tasks.segmentation.task import Segmentation


@dataclass(frozen=True, eq=False)
class Observer:
    subject: wb.Subject
    layers: Sequence[str]
    decoder: Decoder
    critic: Critic | None = None

    def __post_init__(self) -> None:
        for network in self.networks.values():
            network.to(self.subject.network.device)

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker of a cluster builds it again, which moves the networks to its own device."""
        return type(self), (self.subject, self.layers, self.decoder, self.critic)

    @property
    def networks(self) -> dict[str, torch.nn.Module]:
        """The monitor's own networks, by the names that they are saved under."""
        return {"decoder": self.decoder} | ({"critic": self.critic} if self.critic else {})

    def maps_and_pixels(self, prepared: wb.Input) -> MapsAndPixels:
        """Return what the decoder learns from."""
        _, maps = output_and_maps(self.subject, prepared, self.layers)
        return maps, self._batch_of(self._pixels(prepared))

    def evidence(self, prepared: wb.Input) -> Evidence:
        """Return what the critic learns from."""
        output, maps = output_and_maps(self.subject, prepared, self.layers)
        pixels = self._batch_of(self._pixels(prepared))
        return Evidence.of(pixels, self._scores(output, prepared.view), maps)

    def observe(self, prepared: wb.Input) -> tuple[Any, Observation]:
        """Return the task's prediction, exactly as without a monitor, and what predictors see."""
        output, maps = output_and_maps(self.subject, prepared, self.layers)
        [prediction] = self.subject.decode(output, [prepared])
        pixels, view = self._pixels(prepared), prepared.view
        return prediction, Observation(
            pixels,
            view,
            output,
            output_for=partial(self._output_for, prepared),
            _rebuild=partial(self._rebuild, maps, view),
            _review=partial(self._review, pixels, output, maps, view),
        )

    @torch.no_grad()
    def _rebuild(self, maps: list[Tensor], view: wb.View) -> wb.Array:
        return self.decoder(maps, view.size)[0].clamp_(0, 1).cpu().numpy()

    @torch.no_grad()
    def _review(self, pixels: wb.Array, output: Any, maps: list[Tensor], view: wb.View) -> Review:
        if self.critic is None:
            raise wb.InputError(
                "this monitor has no critic. A predictor that reads `review` must define "
                "`practice()`, which gives the critic conditions to learn from."
            )
        batch = self._batch_of(pixels)
        evidence = Evidence.of(batch, self._scores(output, view), maps)
        parts = (
            evidence.log_probabilities.exp(),
            self.critic(evidence).softmax(1),
            black_cells(batch),
        )
        return Review(*(part[0].cpu().numpy() for part in parts))

    def _scores(self, output: Any, view: wb.View) -> Tensor:
        """Return the first frame's 1xCxHxW class scores, in whatever form the model gives them."""
        task = self.subject.task
        views = [view] * (self.subject.network.fixed_batch or 1)
        scores = task.scores(output, views) if isinstance(task, Segmentation) else None
        if scores is None or scores.ndim != 4:
            raise wb.InputError(
                "the critic needs a segmenter's class scores, not class ids. Have the model return "
                "them, or fit with `--predictor paper`."
            )
        return self._batch_of(scores[0])

    def _batch_of(self, planes: wb.Array) -> Tensor:
        return torch.from_numpy(planes)[None].to(self.subject.network.device, torch.float32)

    def _pixels(self, prepared: wb.Input) -> wb.Array:
        """Add the unrounded change to the picture, so that no predictor can tell the two apart."""
        pixels = np.multiply(prepared.image.transpose(2, 0, 1), np.float32(1 / 255), order="C")
        if prepared.change is not None:
            to_camera = np.linalg.pinv(self.subject.preprocessing.colour)
            pixels += np.tensordot(to_camera, prepared.change, 1)
        return pixels

    def _output_for(self, like: wb.Input, pixels: wb.Array) -> Any:
        """Run the model on float pixels, which go in as an unrounded change to a black picture."""
        change = np.tensordot(self.subject.preprocessing.colour, pixels, 1)
        black = np.zeros_like(like.image)
        return self.subject.output([replace(like, image=black, change=change, processed=None)])


def signals_of(predictor: Predictor, seen: Observation) -> dict[str, float]:
    with tools.blame(f"The {predictor.name} predictor failed"):
        return {name: float(value) for name, value in predictor.signals(seen).items()}


def weights_digest(subject: wb.Subject) -> str:
    """Hash the model's weights, alike whether they come from a file or as an object."""
    return tools.digest(dict(torch_network(subject).function.state_dict()))
