"""The copy of the model that learns. The user's own module is never changed."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

import washboard as wb
from washboard import tools
from washboard_plugins._layers import Call, watching
from washboard_plugins.train.frequency import FrequencyBranch, add_frequency_branch
from washboard_plugins.train.method import Example
from washboard_plugins.train.optimizers import optimizers


def trainable_copy(
    subject: wb.Subject, probe: Example, *, scratch: bool, frequency_branch: bool
) -> wb.Subject:
    """The subject with a module of its own, which the training may change."""
    network, loader = subject.network, type(subject.model)
    takes_weights = loader.name == "object" or "weights" in loader.model_fields
    if not (isinstance(network, wb.TorchNetwork) and takes_weights):
        raise wb.InputError(
            f"this {loader.name} model cannot be trained: that needs a torch module which loads "
            "`weights`. Give it as `type: torch`, with a `factory`."
        )
    if subject.memory:
        raise wb.InputError(
            "`train` shows a model single frames, and this one also uses earlier ones."
        )
    with tools.blame("Copying the model failed"):
        module = copy.deepcopy(network.function).eval()
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise wb.InputError(
            "this model cannot be trained: none of its parameters takes a gradient."
        )
    if scratch:
        _initialise(module)
    if frequency_branch and not any(isinstance(part, FrequencyBranch) for part in module.modules()):
        add_frequency_branch(module, _first_convolution(subject, module, probe))
    return replace(subject, network=replace(network, function=module, identity=None))


def _initialise(module: nn.Module) -> None:
    for part in module.modules():
        if hasattr(part, "reset_parameters"):
            part.reset_parameters()  # type: ignore[operator]
        elif not hasattr(part, "initialise") and (
            own := dict(part.named_parameters(recurse=False))
        ):
            raise wb.InputError(
                f"{type(part).__name__} has no reset_parameters() for its '{min(own)}', so it "
                "cannot start from scratch. Add one, or take `weights` out of the suite instead."
            )
    if hasattr(module, "initialise"):
        module.initialise(torch.initial_seed())  # type: ignore[operator]


def _layers(subject: wb.Subject, module: nn.Module, probe: Example) -> list[str]:
    """The layers with weights in the order in which they run, which need not be as declared."""
    order: list[str] = []
    # In eval mode a module may fold one layer into the next, and never call it.
    trial = _in_training(module)

    def note(call: Call) -> None:
        if call.module is not None and list(call.module.parameters(recurse=False)):
            order.append(call.name)

    with watching(trial, note, before=True), tools.blame("The model failed on a training image"):
        _losses(subject, trial, [probe, probe])
    return list(dict.fromkeys(order))


def _first_convolution(subject: wb.Subject, module: nn.Module, probe: Example) -> str:
    order = _layers(subject, module, probe)
    first = module.get_submodule(order[0]) if order else None
    if not isinstance(first, nn.Conv2d) or first.groups > 1 or not order[0]:
        raise wb.InputError(
            "the frequency branch needs a model that starts with an ordinary convolution, and "
            f"this one starts with {type(first).__name__}. Leave the branch out."
        )
    return order[0]


def _losses(subject: wb.Subject, module: nn.Module, batch: Sequence[Example]) -> Tensor:
    return subject.losses(
        module, [example.input for example in batch], [example.label for example in batch]
    )


def _in_training(module: Any) -> nn.Module:
    """A copy whose layers are in training mode. A whole model in it may return something else."""
    module = copy.deepcopy(module)
    for part in module.modules():
        part.training = hasattr(part, "running_var") or not list(part.children())
    return module


def _has_statistics(part: nn.Module) -> bool:
    variance = getattr(part, "running_var", None)
    return variance is not None and not bool((variance == 1).all())


def has_trained_norms(module: Any) -> bool:
    return any(map(_has_statistics, module.modules()))


class Trainee:
    """A module in training, with its optimizers."""

    def __init__(self, subject: wb.Subject, probe: Example, optimizer: str, depth: float) -> None:
        self.subject = subject
        self.module = _in_training(subject.network.function)
        # Small batches of perturbed images would spoil the statistics of a trained batch norm,
        # and once those are fixed, nothing evens out the variance that dropout adds.
        if has_trained_norms(self.module):
            for part in self.module.modules():
                part.training = hasattr(part, "running_var") and not _has_statistics(part)
        if depth < 1:
            layers = _layers(subject, self.module, probe)
            for name in layers[math.ceil(depth * len(layers)) :]:
                for parameter in self.module.get_submodule(name).parameters(recurse=False):
                    parameter.requires_grad_(False)
        self._check(probe)
        self.parameters = [
            parameter for parameter in self.module.parameters() if parameter.requires_grad
        ]
        self.optimizers = optimizers(optimizer, self.parameters)

    def _check(self, probe: Example) -> None:
        """Refuse a model without gradients, and take the quicker memory layout if it can."""

        def attempt(layout: torch.memory_format) -> None:
            trial = copy.deepcopy(self.module).to(memory_format=layout)
            with tools.blame("The model failed on a training image"):
                if not (loss := _losses(self.subject, trial, [probe, probe]).sum()).requires_grad:
                    raise wb.InputError(
                        "this model cannot be trained: no gradient passes through its output. "
                        "Take no_grad, detach and NumPy out of its forward and `postprocess`."
                    )
                loss.backward()
            self.module.to(memory_format=layout)

        try:
            attempt(torch.channels_last)
        except (wb.PluginError, RuntimeError):  # such as a `view` of a convolution's output
            attempt(torch.preserve_format)

    def learn(
        self, batch: Sequence[Example], objective: Callable[[Tensor], Tensor], rate: float
    ) -> float | None:
        """Take one step and return the mean loss, unless that or its gradient is not finite."""
        self.module.zero_grad()
        losses = _losses(self.subject, self.module, batch)
        objective(losses).backward()
        norm = nn.utils.clip_grad_norm_(self.parameters, 1.0)
        if not (norm + (loss := losses.detach().mean())).isfinite():
            return None
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        return float(loss)

    def state(self) -> dict[str, Tensor]:
        """The optimizers' tensors, by flat names."""
        return {
            f"{number}.{index}.{name}": tensor
            for number, optimizer in enumerate(self.optimizers)
            for index, tensors in optimizer.state_dict()["state"].items()
            for name, tensor in tensors.items()
        }

    def restore(self, weights: dict[str, Tensor], state: dict[str, Tensor]) -> None:
        self.module.load_state_dict(weights)
        saved = [optimizer.state_dict() for optimizer in self.optimizers]
        for key, tensor in state.items():
            number, index, name = key.split(".")
            saved[int(number)]["state"].setdefault(int(index), {})[name] = tensor
        for optimizer, kept in zip(self.optimizers, saved, strict=True):
            optimizer.load_state_dict(kept)
