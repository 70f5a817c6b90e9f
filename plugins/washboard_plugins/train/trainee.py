"""A module in training, with its optimizers."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress

import torch
from torch import Tensor, nn

import washboard as wb
from washboard import tools
from washboard_plugins.train import copying
from washboard_plugins.train.gradients import Map, replicas_of, set_gradients
from washboard_plugins.train.imitation import Teacher
from washboard_plugins.train.method import Example, Method
from washboard_plugins.train.optimizers import Optimizers
from washboard_plugins.train.speed import Arithmetic, has_native_bfloat16

_LEAST_AGREEMENT = 0.95  # the cosine between a quick step's gradient and the plain one's


class Trainee:
    """It learns in a copy of the subject's module."""

    def __init__(self, subject: wb.Subject, probe: Example, method: Method, parts: int) -> None:
        """A batch is split into `parts`, if that leaves a step as it would be."""
        self.subject, self.method = subject, method
        self.module = copying.ready_to_learn(copying.module_of(subject))
        self.arithmetic = Arithmetic()
        depth = method.depth or 1
        if depth < 1:
            self._freeze(probe, depth)
        gradient, divisible = self._try(self.module, self.arithmetic, probe)
        self._quicken(probe, gradient)
        self.replicas = replicas_of(self.module, parts if divisible else 1)
        self.parameters = _learning(self.module)
        self.optimizers = Optimizers(method.optimizer, self.parameters)
        self.teacher = None
        if method.imitates:
            teacher = Teacher(subject, self.module, probe, depth, self.arithmetic)
            self.teacher = teacher if teacher.layers else None

    def learn(self, batch: Sequence[Example], rate: float, parallel: Map = map) -> float | None:
        """Take one step and return the mean loss, unless that or its gradient is not finite."""
        losses = set_gradients(self.replicas, batch, self._losses, self.method.objective, parallel)
        loss, norm = losses.mean(), nn.utils.clip_grad_norm_(self.parameters, 1.0)
        if not (loss + norm).isfinite():
            return None
        self.optimizers.step(rate, parallel)
        return float(loss)

    def _losses(self, module: nn.Module, batch: Sequence[Example]) -> Tensor:
        imitates = self.method.imitates
        with_task = imitates < 1 or not all(example.features for example in batch)
        with self.arithmetic.applied():
            if self.teacher is None or not any(example.features for example in batch):
                return copying.task_losses(self.subject, module, batch).float()
            task, distances = self.teacher.losses(module, batch, with_task=with_task)
        shares = distances.new_tensor([imitates * bool(example.features) for example in batch])
        return torch.lerp(task.float(), distances, shares)

    def _freeze(self, probe: Example, depth: float) -> None:
        layers = copying.layers_in_order(self.subject, self.module, probe)
        for name in layers[math.ceil(depth * len(layers)) :]:
            for parameter in self.module.get_submodule(name).parameters(recurse=False):
                parameter.requires_grad_(False)

    def _quicken(self, probe: Example, gradient: Tensor) -> None:
        """Take each quicker way of computing under which a trial step comes out much the same."""

        def agrees(module: nn.Module, arithmetic: Arithmetic) -> bool:
            with suppress(wb.PluginError):  # such as a `view` of a convolution's output
                other, _ = self._try(module, arithmetic, probe)
                return bool(torch.cosine_similarity(gradient, other, dim=0) >= _LEAST_AGREEMENT)
            return False

        quick = copy.deepcopy(self.module).to(memory_format=torch.channels_last)
        if agrees(quick, self.arithmetic):
            self.module = quick
        if self.subject.network.device == "cpu":
            lowered = self.method.precision == "auto" and has_native_bfloat16()
            quicker = Arithmetic(quick_kernels=True, bfloat16=lowered)
            if agrees(self.module, quicker):
                self.arithmetic = quicker

    def _try(
        self, module: nn.Module, arithmetic: Arithmetic, probe: Example
    ) -> tuple[Tensor, bool]:
        """The gradient of a trial step, and whether a batch may be split.

        It may not where the step draws random numbers or updates statistics, as threads would do
        those in no fixed order.
        """
        trial, random_state = copy.deepcopy(module), torch.get_rng_state()
        # A model may be all but right on the probe, which would leave only rounding to compare.
        darker = probe.showing(probe.input.image // 2)
        with tools.blame(copying.MODEL_FAILED):
            with arithmetic.applied():
                loss = copying.task_losses(self.subject, trial, [probe, darker]).sum()
            if not loss.requires_grad:
                raise wb.InputError(
                    "this model cannot be trained: no gradient passes through its output. "
                    "Take no_grad, detach and NumPy out of its forward and `postprocess`."
                )
            parts = torch.autograd.grad(loss, _learning(trial), materialize_grads=True)
        same_buffers = all(map(torch.equal, trial.buffers(), module.buffers()))
        divisible = same_buffers and random_state.equal(torch.get_rng_state())
        torch.set_rng_state(random_state)
        return torch.cat([part.flatten() for part in parts]), divisible


def _learning(module: nn.Module) -> list[nn.Parameter]:
    return [weight for weight in module.parameters() if weight.requires_grad]
