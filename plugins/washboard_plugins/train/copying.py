"""The copy of the model that learns. The user's own module is never changed."""

import copy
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

MODEL_FAILED = "The model failed on a training image"


def check_trainable(subject: wb.Subject) -> None:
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
    if not any(parameter.requires_grad for parameter in network.function.parameters()):
        raise wb.InputError(
            "this model cannot be trained: none of its parameters takes a gradient."
        )


def trainable_copy(
    subject: wb.Subject, probe: Example, *, scratch: bool, frequency_branch: bool
) -> wb.Subject:
    """The subject with a module of its own, which the training may change."""
    with tools.blame("Copying the model failed"):
        module = copy.deepcopy(module_of(subject)).eval()
    if scratch:
        _initialise(module)
    if frequency_branch and not any(isinstance(part, FrequencyBranch) for part in module.modules()):
        add_frequency_branch(module, _first_convolution(subject, module, probe))
    return replace(subject, network=replace(subject.network, function=module, identity=None))


def module_of(subject: wb.Subject) -> nn.Module:
    assert isinstance(subject.network, wb.TorchNetwork)
    return subject.network.function


def task_losses(subject: wb.Subject, module: nn.Module, batch: Sequence[Example]) -> Tensor:
    inputs, labels = [example.input for example in batch], [example.label for example in batch]
    return subject.losses(module, inputs, labels)


def trace(
    subject: wb.Subject, module: nn.Module, probe: Example, listener: Callable[[Call], None]
) -> Tensor:
    """Tell the listener of each part as it finishes a batch of two, and return their losses."""
    with watching(module, listener), tools.blame(MODEL_FAILED):
        return task_losses(subject, module, [probe, probe])


def layers_in_order(subject: wb.Subject, module: nn.Module, probe: Example) -> list[str]:
    """The layers with weights in the order in which they run, which need not be as declared."""
    order: list[str] = []

    def note(call: Call) -> None:
        if call.module is not None and list(call.module.parameters(recurse=False)):
            order.append(call.name)

    # In eval mode a module may fold one layer into the next, and never call it.
    trace(subject, _with_layers_training(module), probe, note)
    return list(dict.fromkeys(order))


def ready_to_learn(module: nn.Module) -> nn.Module:
    """A copy with each layer in the mode in which it should learn."""
    learner = _with_layers_training(module)
    # Small batches of perturbed images would spoil the statistics of a trained batch norm,
    # and once those are fixed, nothing evens out the variance that dropout adds.
    if has_trained_norms(learner):
        for part in learner.modules():
            part.training = hasattr(part, "running_var") and not _has_statistics(part)
    return learner


def has_trained_norms(module: nn.Module) -> bool:
    return any(map(_has_statistics, module.modules()))


def _has_statistics(part: nn.Module) -> bool:
    variance = getattr(part, "running_var", None)
    return variance is not None and not bool((variance == 1).all())


def _with_layers_training(module: nn.Module) -> nn.Module:
    """A copy in which only the layers train, since a whole model may then return something else."""
    module = copy.deepcopy(module)
    for part in module.modules():
        part.training = hasattr(part, "running_var") or not list(part.children())
    return module


def _initialise(module: Any) -> None:
    for part in module.modules():
        own_weights = dict(part.named_parameters(recurse=False))
        if hasattr(part, "reset_parameters"):
            part.reset_parameters()
        elif own_weights and not hasattr(part, "initialise"):
            raise wb.InputError(
                f"{type(part).__name__} has no reset_parameters() for its '{min(own_weights)}', so "
                "it cannot start from scratch. Add one, or take `weights` out of the suite instead."
            )
    if hasattr(module, "initialise"):
        module.initialise(torch.initial_seed())


def _first_convolution(subject: wb.Subject, module: nn.Module, probe: Example) -> str:
    order = layers_in_order(subject, module, probe)
    first = module.get_submodule(order[0]) if order else None
    if not isinstance(first, nn.Conv2d) or first.groups > 1 or not order[0]:
        raise wb.InputError(
            "the frequency branch needs a model that starts with an ordinary convolution, and "
            f"this one starts with {type(first).__name__}. Leave the branch out."
        )
    return order[0]
