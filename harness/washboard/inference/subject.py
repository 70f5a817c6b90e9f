"""The model under test, with its preprocessing and its task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator, ValidationInfo, WithJsonSchema

from washboard.api.model import Model, Network
from washboard.api.options import Options, completed, replaced
from washboard.api.preprocess import Preprocessing
from washboard.api.scene import Scene
from washboard.api.task import Task
from washboard.api.view import View
from washboard.arrays import Array, Image
from washboard.errors import InputError
from washboard.tools.images import size_of
from washboard.tools.messages import abridge

if TYPE_CHECKING:
    from torch import Tensor


def map_arrays(convert: Callable[[Any], Any], output: Any) -> Any:
    """Apply `convert` to each array or tensor in a model's output."""
    if isinstance(output, Mapping):
        return {key: map_arrays(convert, value) for key, value in output.items()}
    if isinstance(output, list | tuple):
        return [map_arrays(convert, value) for value in output]
    return convert(output) if hasattr(output, "__array__") else output


def _to_numpy(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    return np.asarray(value)


@dataclass(frozen=True)
class Input:
    """A scene resized for the model: far smaller to queue than the frame."""

    view: View
    image: Image
    change: Array | None


@dataclass(frozen=True, eq=False)
class Subject:
    """Everything between a scene and its prediction. Safe to call from several threads."""

    model: Model
    network: Network
    task: Task

    @classmethod
    def load(cls, model: Model, task: Task, device: str = "auto") -> Self:
        network = model.load(task.name, device)
        if model.precision != "float32" and not network.differentiable:
            raise InputError(f"`precision` is for torch models, not {model.name}. Remove it.")
        network.precision = model.precision
        return cls(model, network, replaced(task, model=completed(task.model, network.facts)))

    @cached_property
    def preprocessing(self) -> Preprocessing:
        given = self.model.model_fields_set & set(Preprocessing.model_fields)
        keys = Preprocessing(**{name: getattr(self.model, name) for name in given})
        return completed(keys, self.network.preprocessing)

    def prepare(self, scene: Scene) -> Input:
        keys = self.preprocessing
        view = keys.view(size_of(scene.image))
        change = None if scene.delta is None else keys.change(scene.delta, *keys.linear_part(view))
        return Input(view, view.image(scene.image, keys.letterbox or 0), change)

    def tune(self, example: Input) -> None:
        if not self.model.postprocess:  # which may count on the layout that the model gives
            self.network.tune(self._array(self._padded([example])))

    def predict(self, inputs: Sequence[Input]) -> list[Any]:
        """One prediction per input. Inputs of one size go through the model together."""
        predictions: list[Any] = []
        for span in self._batches(inputs):
            predictions += self.decode(self.output(inputs[span]), inputs[span])
        return predictions

    def output(self, batch: Sequence[Input]) -> Any:
        """The model's output for one batch, as NumPy arrays. A fixed batch is padded at its end."""
        with self.network.borrow() as forward:
            output = map_arrays(_to_numpy, self._select(forward(self._array(self._padded(batch)))))
            if not self.network.thread_safe and not self.network.differentiable:
                output = map_arrays(np.copy, output)  # it may reuse its buffer
        return output

    def decode(self, output: Any, batch: Sequence[Input]) -> Sequence[Any]:
        return self.task.decode(output, [one.view for one in self._padded(batch)])[: len(batch)]

    def loss(
        self,
        inputs: Sequence[Input],
        deltas: Sequence["Tensor"],
        labels: Sequence[Any],
        loss: Callable[[Any, Sequence[Any], Sequence[View]], "Tensor"] | None = None,
    ) -> "Tensor":
        """Each input's loss with a change added in the camera's frame, in `Scene.delta`'s form.

        It is differentiable in `deltas` if the network is. `loss` replaces the task's own.
        """
        import torch

        losses = []
        for span in self._batches(inputs):
            batch, own, changes = (self._padded(some[span]) for some in (inputs, labels, deltas))
            views = [one.view for one in batch]
            change = torch.stack(list(map(self._change, changes, views)))
            output = self._forward(torch.from_numpy(self._planes(batch)).to(change.device) + change)
            losses.append((loss or self.task.loss)(output, own, views)[: len(inputs[span])])
        return torch.cat(losses)

    def losses(self, module: Any, inputs: Sequence[Input], labels: Sequence[Any]) -> "Tensor":
        """Each input's loss under a torch module that stands in for the network, as in training."""
        import torch

        device, losses = next(module.parameters()).device, []
        for span in self._batches(inputs):
            output = self._select(module(torch.from_numpy(self._array(inputs[span])).to(device)))
            losses.append(self.task.loss(output, labels[span], [one.view for one in inputs[span]]))
        return torch.cat(losses)

    def _change(self, delta: "Tensor", view: View) -> "Tensor":
        import torch

        keys = self.preprocessing
        if view.frame == view.window == view.resized == view.size:
            colour = torch.from_numpy(keys.linear_part(view)[2]).to(delta.device)
            return (colour @ delta.reshape(-1, 3).T).reshape(3, *view.size)
        matrices = (torch.from_numpy(matrix).to(delta.device) for matrix in keys.linear_part(view))
        return keys.change(delta, *matrices)

    def _forward(self, batch: "Tensor") -> Any:
        import torch

        if self.preprocessing.layout == "nhwc":
            batch = batch.permute(0, 2, 3, 1).contiguous()
        if module := getattr(self.network, "module", None):
            with module(as_given=True) as forward:
                return self._select(forward(batch))
        with self.network.borrow() as forward:
            output = self._select(forward(batch.detach().numpy()))
            return map_arrays(lambda array: torch.tensor(_to_numpy(array)), output)

    def _batches(self, inputs: Sequence[Input]) -> Iterator[slice]:
        """Stretches of inputs of one size, no longer than a fixed batch."""
        stop, most = 0, self.network.fixed_batch or len(inputs)
        for _, run in groupby(inputs, lambda one: one.view.size):
            start, stop = stop, stop + len(list(run))
            yield from (slice(at, min(at + most, stop)) for at in range(start, stop, most))

    def _padded(self, items: Sequence[Any]) -> list[Any]:
        return [*items, *[items[-1]] * ((self.network.fixed_batch or 0) - len(items))]

    def _planes(self, inputs: Sequence[Input]) -> Array:
        batch = self.preprocessing.batch([one.image for one in inputs])
        for planes, one in zip(batch, inputs, strict=True):
            if one.change is not None:
                planes += one.change
        return batch

    def _array(self, inputs: Sequence[Input]) -> Array:
        batch = self._planes(inputs)
        return batch if self.preprocessing.layout == "nchw" else batch.transpose(0, 2, 3, 1).copy()

    def _select(self, output: Any) -> Any:
        if (key := self.model.output) is not None:
            if isinstance(output, Mapping):
                choices = dict(enumerate(output.values())) | dict(output)
            elif isinstance(output, list | tuple):
                names = zip(getattr(output, "_fields", ()), output, strict=False)
                choices = dict(enumerate(output, -len(output))) | dict(enumerate(output))
                choices |= dict(names)
            else:
                raise InputError("the model has a single output. Remove `output` from the suite.")
            if key not in choices:
                raise InputError(f"the model has no output {key!r}. It has: {abridge(choices)}.")
            output = choices[key]
        return self._postprocess(output)

    @cached_property
    def _postprocess(self) -> Callable[[Any], Any]:
        return self.model.postprocess.load() if self.model.postprocess else lambda output: output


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
