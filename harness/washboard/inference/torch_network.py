"""A torch module as a network. This module imports torch, so `washboard` loads it on demand."""

import copy
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import torch

from washboard.api.model import Network
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.inference import torch_state
from washboard.inference.convolutions import prepare_convolutions
from washboard.inference.replicas import can_copy, replica, tuned_replica


def call(module: Callable[..., Any], device: Any, batch: Any, /, **inputs: Array) -> Any:
    """Call a module with arrays, as tensors on its device."""
    tensors = {name: torch.as_tensor(array).to(device) for name, array in inputs.items()}
    return module(torch.as_tensor(batch).to(device), **tensors)


@dataclass(eq=False)
class TorchNetwork(Network):
    """Runs a module in eval mode and leaves it as it was.

    On a CPU each worker has one core and its own copy of the module, which shares the weights.
    That is faster than splitting each batch, and safe for modules that keep state while they run.
    On a GPU the workers take turns with the module itself, on torch's default stream.
    """

    function: torch.nn.Module
    differentiable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.device = self.device_named(self.device)
        self._local = threading.local()
        self._own_copies = self.device == "cpu" and can_copy(self.function)
        self._quick: torch.nn.Module | None = None

    @staticmethod
    def device_named(name: str) -> str:
        """Return the full name of a device, where `auto` is a CUDA GPU if there is one."""
        if name == "auto":
            name = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            # Plain `cuda` would mean another GPU in each thread, so it gains its index here.
            return str(torch.empty(1, device=name).device)
        except (RuntimeError, AssertionError, ImportError) as error:
            raise InputError(
                f"Device '{name}' cannot be used ({error}). Try --device cpu."
            ) from error

    @contextmanager
    def ready(self) -> Iterator[None]:
        with torch_state.evaluating(self.function, self.device) as lock:
            self._lock = lock
            try:
                yield
            finally:
                self._local, self._quick = threading.local(), None

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = torch_state.one_thread() if self._own_copies else nullcontext()
        with self.ready(), threads, self._exactly():
            yield

    def tune(self, batch: Array, /, **inputs: Array) -> None:
        if self._own_copies and self.precision == "float32":
            self._quick = call(self.quicker, "cpu", batch, **inputs)
        if self._quick is not None:
            prepare_convolutions(self._quick)

    def quicker(self, batch: torch.Tensor, /, **inputs: torch.Tensor) -> torch.nn.Module | None:
        """Return a copy of the module that gives the same answers sooner on a CPU, if any does."""
        return tuned_replica(self.function, batch, **inputs)

    @contextmanager
    def module(self, *, as_given: bool = False) -> Iterator[torch.nn.Module]:
        """The module, for this thread to call. It is tuned, unless wanted `as_given`."""
        if not self._own_copies:
            with self._lock, self._exactly():
                yield self.function
            return
        original = self.function if as_given or self._quick is None else self._quick
        replicas = vars(self._local).setdefault("replicas", {})
        if id(original) not in replicas:
            replicas[id(original)] = replica(original)
        yield replicas[id(original)]

    @contextmanager
    def borrow(self) -> Iterator[Callable[..., Any]]:
        kind = torch.device(self.device).type
        lowered = self.precision != "float32"
        cast = torch.autocast(kind, getattr(torch, self.precision)) if lowered else nullcontext()
        with self.borrow_with_gradients() as forward, torch.no_grad(), cast:
            yield forward

    @contextmanager
    def borrow_with_gradients(self) -> Iterator[Callable[..., Any]]:
        """Do as `borrow` does, but in float32 and in the caller's gradient mode."""
        with self.module() as module:
            forward = module if self._quick is None else partial(self._tuned_or_given, module)
            yield partial(call, forward, self.device)

    def forked(self) -> Self:
        if not can_copy(self.function):
            return super().forked()
        return self._around(copy.deepcopy(self.function))

    def _around(self, function: Any) -> Self:
        torch_state.to_eval(function, self.device)
        network = super()._around(function)
        network._own_copies, network._quick = False, None
        if self._own_copies:
            network._lock = threading.RLock()
        return network

    @contextmanager
    def _exactly(self) -> Iterator[None]:
        """Make the module's GPU the current one, and have it compute as a CPU does."""
        if not self.device.startswith("cuda"):
            yield
            return
        with torch.cuda.device(self.device), torch_state.full_precision():
            yield

    def _tuned_or_given(self, tuned: torch.nn.Module, batch: Any, /, **inputs: Any) -> Any:
        """An image may take a branch of the model that the one it was tuned on did not."""
        with suppress(RuntimeError):
            return tuned(batch.clone(), **copy.deepcopy(inputs))
        with self.module(as_given=True) as module:
            return module(batch, **inputs)
