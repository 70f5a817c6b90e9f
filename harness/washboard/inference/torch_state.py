"""Changes to torch's settings and to the user's module, which the last run to end takes back.

This module imports torch.
"""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any

import torch

_lock = threading.RLock()
_users: Counter[Hashable] = Counter()
_changes: dict[Hashable, tuple[ExitStack, Any]] = {}


@contextmanager
def _shared(key: Hashable, change: Callable[[], AbstractContextManager[Any]]) -> Iterator[Any]:
    """Keep a change in force from its first user's start to its last user's end."""
    with _lock:
        if key not in _changes:
            stack = ExitStack()
            _changes[key] = stack, stack.enter_context(change())
        _users[key] += 1
    try:
        yield _changes[key][1]
    finally:
        with _lock:
            _users[key] -= 1
            if not _users[key]:
                del _users[key]
                _changes.pop(key)[0].close()


@contextmanager
def one_thread() -> Iterator[None]:
    """Give torch one core in this thread, and in the threads that start meanwhile."""

    @contextmanager
    def original_count() -> Iterator[int]:
        yield torch.get_num_threads()

    @contextmanager
    def in_this_thread(original: int) -> Iterator[None]:
        torch.get_num_threads()  # a thread's first use of torch would overwrite what is set here
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(original)

    # torch keeps a count for each thread, so each run must put its own thread's count back.
    with (
        _shared("threads", original_count) as original,
        _shared(threading.current_thread(), lambda: in_this_thread(original)),
    ):
        yield


def full_precision() -> AbstractContextManager[None]:
    """Switch TF32 off, which would make a GPU's scores differ from the CPU's."""
    return _shared("tf32", _without_tf32)


@contextmanager
def _without_tf32() -> Iterator[None]:
    backends: Any = torch.backends
    cudnn = backends.cudnn
    with ExitStack() as stack:
        # torch has old flags and new ones, and reading either fails once the two are mixed.
        if _uses_new_flags():
            # Each inherits from those before it, so only a value of its own is overwritten.
            for owner in (backends, cudnn, backends.cuda.matmul, cudnn.conv, cudnn.rnn):
                if owner.fp32_precision != "ieee":
                    stack.callback(setattr, owner, "fp32_precision", owner.fp32_precision)
                    owner.fp32_precision = "ieee"
        else:
            if cudnn.allow_tf32:
                stack.callback(setattr, cudnn, "allow_tf32", True)
                cudnn.allow_tf32 = False
            if backends.cuda.matmul.allow_tf32:
                precision = torch.get_float32_matmul_precision()
                stack.callback(torch.set_float32_matmul_precision, precision)
                torch.set_float32_matmul_precision("highest")
        yield


def _uses_new_flags() -> bool:
    try:
        _ = torch.backends.cudnn.allow_tf32, torch.backends.cuda.matmul.allow_tf32
        torch.get_float32_matmul_precision()
    except RuntimeError:
        return True
    return getattr(torch.backends.cudnn, "fp32_precision", "none") != "none"


def evaluating(module: torch.nn.Module, device: str) -> AbstractContextManager[Any]:
    """Keep a module in eval mode on a device. It gives the lock that all its users share."""
    return _shared(id(module), lambda: _evaluating(module, device))


@contextmanager
def _evaluating(module: torch.nn.Module, device: str) -> Iterator[Any]:
    modes = [(part, part.training) for part in module.modules() if hasattr(part, "training")]
    home = next(chain(module.parameters(), module.buffers()), torch.empty(0)).device
    try:
        to_eval(module, device)
        yield threading.RLock()
    finally:
        module.to(home)
        for part, training in modes:
            part.training = training


def to_eval(module: torch.nn.Module, device: str) -> None:
    with suppress(NotImplementedError):  # an exported program's mode is fixed
        module.eval()
    module.to(device)
