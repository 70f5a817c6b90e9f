"""The model under test, with its preprocessing and its task."""

import math
import time
import weakref
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from washboard.api.model import Model, Network
from washboard.api.options import Options, completed, replaced
from washboard.api.scene import Scene
from washboard.api.task import Task
from washboard.api.view import View
from washboard.errors import InputError, WashboardError
from washboard.inference.inputs import Input as Input, Intake
from washboard.inference.outputs import map_arrays, selected, to_numpy
from washboard.inference.pixels import Pixels
from washboard.tools.code import fresh_imports
from washboard.tools.messages import explained

if TYPE_CHECKING:
    from torch import Tensor

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30  # seconds before a retry


@dataclass(frozen=True, eq=False)
class Subject:
    """Everything between a scene and its prediction. Several threads may call it at once.

    A model with `memory` takes every scene as the first of a clip, unless `for_clip` is used.
    """

    model: Model
    network: Network
    task: Task
    _postprocess: Callable[[Any], Any] | None = field(default=None, repr=False)
    batch_size: int | None = None
    """The most inputs that the user wants in one call, for attacks that make their own batches."""
    _earlier: deque[Input] | None = field(default=None, repr=False)

    @classmethod
    def load(cls, model: Model, task: Task, device: str = "auto") -> Self:
        with fresh_imports() as release:
            network = model.suited_to(task).load(task.frame_task, device)
            postprocess = model.postprocess.load() if model.postprocess else None
        weakref.finalize(network, release)
        if model.precision != "float32" and not network.differentiable:
            raise InputError(f"`precision` is for torch models, not {model.name}. Remove it.")
        if model.input in ("pil", "uint8") and network.differentiable:
            raise InputError(
                f"`input: {model.input}` is for a function, and a torch model takes tensors. "
                "Remove it, or wrap the model in a function and write `type: callable`."
            )
        if model.stateful and network.fresh is None:
            raise InputError(
                "`stateful: true` needs a fresh instance of the model for each clip. Give a "
                "`factory` that builds one, under `type: torch` or `type: callable`."
            )
        network.precision = model.precision
        task = replaced(task, model=completed(task.model, network.facts))
        return cls(model, network, task, postprocess)

    @property
    def preprocessing(self) -> Pixels:
        """The suite's keys, completed by those that the network knows for itself."""
        return self._intake.keys

    @property
    def memory(self) -> float:
        """How many earlier frames can change an answer."""
        return math.inf if self.model.stateful else (self.model.history or 1) - 1

    def for_clip(self) -> Self:
        """Return a subject for one clip under one condition, which has seen no frame yet."""
        network = self.network.restarted() if self.model.stateful else self.network
        return replace(self, network=network, _earlier=deque(maxlen=(self.model.history or 1) - 1))

    def advance(self, frame: Input) -> Any:
        """Predict a clip's next frame. Nothing else moves its history or its state on."""
        assert self._earlier is not None, "only a subject from for_clip() can advance"
        [prediction] = self.decode(self._output(self.network, [frame]), [frame])
        self._earlier.append(replace(frame, earlier=()))
        return prediction

    def prepare(self, scene: Scene) -> Input:
        return self._intake.prepare(scene, tuple(self._earlier or ()))

    def described(self, item: Input) -> str:
        """Say what the model gets for an input, since a wrong size or type is a usual mistake."""
        batch = self._intake.batch([item])
        if isinstance(batch, list):
            return f"its input was a list of {self.model.input} frames"
        kind = "tensor" if self.network.differentiable else "NumPy array"
        sized = self.preprocessing.height or self.network.processor
        hint = "" if sized else "; the model's `height` and `width` would resize it"
        return f"its input was a {'x'.join(map(str, batch.shape))} {kind}{hint}"

    def tune(self, example: Input) -> None:
        # A postprocess may count on the memory layout that the model gives.
        if self.network.differentiable and not (self.model.postprocess or self.model.stateful):
            batch = self._padded([example])
            self.network.tune(self._intake.batch(batch), **self._intake.arguments(batch))

    def predict(self, inputs: Sequence[Input]) -> list[Any]:
        """Return one prediction per input. Inputs of one size go through the model together."""
        predictions: list[Any] = []
        for span in self._batches(inputs):
            predictions += self.decode(self.output(inputs[span]), inputs[span])
        return predictions

    def output(self, batch: Sequence[Input]) -> Any:
        """Return the output for one batch, as NumPy arrays. A fixed batch is padded at its end."""
        return self._output(self._spare_network(), batch)

    def decode(self, output: Any, batch: Sequence[Input]) -> Sequence[Any]:
        return self.task.decode(output, [item.view for item in self._padded(batch)])[: len(batch)]

    def loss(
        self,
        inputs: Sequence[Input],
        deltas: "Sequence[Tensor] | Tensor",
        labels: Sequence[Any],
        loss: Callable[[Any, Sequence[Any], Sequence[View]], "Tensor"] | None = None,
    ) -> "Tensor":
        """Return each input's loss with a change added in the camera's frame, as in `Scene.delta`.

        It is differentiable in `deltas` if the network is. `loss` replaces the task's own. Many
        changes to one input are quickest as one stacked tensor.
        """
        import torch

        losses = []
        for span in self._batches(inputs):
            batch = self._padded(inputs[span])
            output = self._output_as_tensors(batch, self._padded(deltas[span]))
            views = [item.view for item in batch]
            padded = (loss or self.task.loss)(output, self._padded(labels[span]), views)
            losses.append(padded[: len(inputs[span])])
        return torch.cat(losses)

    def losses(self, module: Any, inputs: Sequence[Input], labels: Sequence[Any]) -> "Tensor":
        """Return each input's loss under a torch module that stands in for the network."""
        import torch

        from washboard.inference.torch_network import call

        device, losses = next(module.parameters()).device, []
        for span in self._batches(inputs):
            batch = inputs[span]
            output = call(
                module, device, self._intake.batch(batch), **self._intake.arguments(batch)
            )
            views = [item.view for item in batch]
            losses.append(self.task.loss(self._selected(output), labels[span], views))
        return torch.cat(losses)

    @cached_property
    def _intake(self) -> Intake:
        return Intake(self.model, self.network)

    def _spare_network(self) -> Network:
        """Return a network that can be called without moving any state on."""
        if not self.model.stateful:
            return self.network
        if self._earlier is None:
            return self.network.restarted()
        with explained(
            "an attack tries its changes on copies of a `stateful` model, which cannot be copied",
            "Keep sessions and connections outside the instance, or use another condition.",
        ):
            return self.network.forked()

    def _output(self, network: Network, batch: Sequence[Input]) -> Any:
        for attempt in range(self.model.retries):
            try:
                return self._output_once(network, batch)
            except WashboardError:
                raise
            except Exception:
                time.sleep(min(_FIRST_WAIT * 2**attempt, _LONGEST_WAIT))
        return self._output_once(network, batch)

    def _output_once(self, network: Network, batch: Sequence[Input]) -> Any:
        batch = self._padded(batch)
        images, arguments = self._intake.batch(batch), self._intake.arguments(batch)
        with network.borrow() as forward:
            output = map_arrays(to_numpy, self._selected(forward(images, **arguments)))
            if self.model.stateful or not (network.thread_safe or network.differentiable):
                output = map_arrays(np.copy, output)  # it may reuse its buffer
        return output

    def _output_as_tensors(self, batch: Sequence[Input], deltas: Any) -> Any:
        import torch

        from washboard.inference.torch_network import TorchNetwork

        network, intake = self._spare_network(), self._intake
        if not isinstance(network, TorchNetwork):
            arrays = [to_numpy(delta) for delta in deltas]
            output = self._output(network, list(map(intake.changed, batch, arrays)))
            return map_arrays(torch.tensor, output)
        images = intake.differentiable_batch(batch, deltas)
        with network.borrow_with_gradients() as forward:
            return self._selected(forward(images, **intake.arguments(batch)))

    def _batches(self, inputs: Sequence[Input]) -> Iterator[slice]:
        """Yield stretches of inputs of one size, no longer than the model takes at once."""
        most = 1 if self.model.stateful else self.network.fixed_batch or len(inputs)
        stop = 0
        for _, same_size in groupby(inputs, lambda item: item.view.size):
            start, stop = stop, stop + len(list(same_size))
            yield from (slice(at, min(at + most, stop)) for at in range(start, stop, most))

    def _padded(self, items: Any) -> Any:
        missing = (self.network.fixed_batch or 0) - len(items)
        return [*items, *[items[-1]] * missing] if missing > 0 else items

    def _selected(self, output: Any) -> Any:
        output = selected(output, self.model.output)
        return self._postprocess(output) if self._postprocess else output


@dataclass(frozen=True)
class ModelSection:
    """A suite's description of a model: the loader, and the keys that the task adds."""

    model: Model
    keys: Options

    def load(self, task: Task, device: str = "auto") -> Subject:
        return Subject.load(self.model, replaced(task, model=self.keys), device)

    def as_written(self) -> dict[str, Any]:
        return self.model.as_written() | self.keys.model_dump(mode="json", exclude_unset=True)


def _section(value: Any, info: ValidationInfo) -> ModelSection:
    return value if isinstance(value, ModelSection) else (info.context or {})["model"](value)


ModelSpec = Annotated[
    ModelSection,
    PlainValidator(_section),
    PlainSerializer(ModelSection.as_written),
    WithJsonSchema({"type": "object"}),
]
"""An option that describes a second model, as a suite's `model` does."""
