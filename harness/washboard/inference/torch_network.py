"""A torch module as a network. This module imports torch, so `washboard` loads it on demand."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

import torch

from washboard.api.model import Network
from washboard.arrays import Array
from washboard.errors import InputError
from washboard.inference.replicas import can_copy, channels_last, replica

Transfer = Callable[[torch.Tensor], torch.Tensor]


def torch_device(name: str) -> str:
    """The device of that name, where `auto` is the best one present."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.empty(1, device=name)
    except (RuntimeError, AssertionError, NotImplementedError) as error:
        raise InputError(f"Device '{name}' cannot be used ({error}). Try --device cpu.") from error
    return name


@dataclass(eq=False)
class TorchNetwork(Network):
    """Runs a module in eval mode and leaves it as it was.

    On a CPU each worker has one core and its own copy of the module, which shares the weights.
    That is faster than splitting each batch, and safe for modules that keep state while they run.
    Each GPU has two such copies, so that one batch is transferred while another is computed.
    """

    function: torch.nn.Module
    differentiable = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.device = torch_device(self.device)
        self._local = threading.local()
        self._copyable = can_copy(self.function)
        self._own_copies = self._copyable and self.device == "cpu"
        self._quick: torch.nn.Module | None = None
        self._lanes: queue.SimpleQueue[tuple[torch.nn.Module, torch.cuda.Stream]] | None = None

    @contextmanager
    def running(self) -> Iterator[None]:
        module, threads = self.function, torch.get_num_threads()
        modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
        home = next(chain(module.parameters(), module.buffers()), torch.empty(0)).device
        # TF32 would make a GPU's scores differ from the CPU's.
        tf32, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            with suppress(NotImplementedError):  # an exported program's mode is fixed
                module.eval()
            module.to(self.device)
            if self._own_copies:
                torch.set_num_threads(1)
            yield
        finally:
            self._local, self._quick, self._lanes = threading.local(), None, None
            torch.set_num_threads(threads)
            torch.backends.cudnn.allow_tf32 = tf32
            module.to(home)
            for part, training in modes:
                part.training = training

    def tune(self, batch: Array) -> None:
        if self._own_copies and self.precision == "float32":
            self._quick = self.quicker(torch.from_numpy(batch))

    def quicker(self, batch: torch.Tensor) -> torch.nn.Module | None:
        """A copy of the module that gives the same answers sooner on a CPU, if there is one."""
        return channels_last(self.function, batch)

    @contextmanager
    def module(self, *, as_given: bool = False) -> Iterator[torch.nn.Module]:
        """The module, for this thread to call. Gradients take it `as_given`, not as tuned."""
        if not self._own_copies:
            with self._lock:
                yield self.function
            return
        original = self.function if as_given or self._quick is None else self._quick
        if id(original) not in (own := vars(self._local).setdefault("replicas", {})):
            own[id(original)] = replica(original)
        yield own[id(original)]

    @contextmanager
    def borrow(self) -> Iterator[Callable[[Array], Any]]:
        kind = torch.device(self.device).type
        lowered = self.precision != "float32"
        cast = torch.autocast(kind, getattr(torch, self.precision)) if lowered else nullcontext()
        place = self._lane() if kind == "cuda" and self._copyable else self._shared()
        with place as (module, transfer), torch.no_grad(), cast:
            yield lambda batch: module(transfer(torch.from_numpy(batch)))

    @contextmanager
    def _shared(self) -> Iterator[tuple[Callable[..., Any], Transfer]]:
        with self.module() as module:
            call = module if self._quick is None else partial(self._tuned_or_given, module)
            yield call, lambda batch: batch.to(self.device)

    def _tuned_or_given(self, tuned: torch.nn.Module, batch: torch.Tensor) -> Any:
        """An image may take a branch of the model that the one it was tuned on did not."""
        with suppress(RuntimeError):
            return tuned(batch.clone())
        with self.module(as_given=True) as module:
            return module(batch)

    @contextmanager
    def _lane(self) -> Iterator[tuple[torch.nn.Module, Transfer]]:
        with self._lock:
            lanes = self._lanes = self._lanes or self._open_lanes()
        module, stream = lanes.get()
        try:
            with torch.cuda.device(stream.device), torch.cuda.stream(stream):
                yield module, lambda batch: batch.pin_memory().to(stream.device, non_blocking=True)
        finally:
            lanes.put((module, stream))

    def _open_lanes(self) -> "queue.SimpleQueue[tuple[torch.nn.Module, torch.cuda.Stream]]":
        """On the GPU that was named or, for plain `cuda`, on all of them."""
        named = torch.device(self.device).index
        lanes: queue.SimpleQueue[tuple[torch.nn.Module, torch.cuda.Stream]] = queue.SimpleQueue()
        for index in range(torch.cuda.device_count()) if named is None else [named]:
            resident = replica(self.function).to(f"cuda:{index}")
            copies = resident, replica(resident)
            torch.cuda.synchronize(index)  # the lanes' streams do not wait for those copies
            for module in copies:
                lanes.put((module, torch.cuda.Stream(index)))
        return lanes
