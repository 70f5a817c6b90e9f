"""Watches the layers of a torch module as it runs, and leaves the module as it was."""

from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

import washboard as wb


@dataclass(frozen=True)
class Call:
    """One layer's turn in a forward pass."""

    name: str
    module: nn.Module | None
    """None in a saved program."""
    inputs: Any
    output: Any = None


@contextmanager
def watching(
    model: nn.Module,
    listener: Callable[[Call], None],
    only: Collection[str] | None = None,
    *,
    before: bool = False,
) -> Iterator[None]:
    """Tell the listener of each layer, or of `only` those, after it has run or `before`."""

    def is_wanted(name: str) -> bool:
        return only is None or name in only

    def hook(name: str, module: nn.Module | None, inputs: Any, output: Any = None) -> None:
        if is_wanted(name):
            listener(Call(name, module, inputs, output))

    with ExitStack() as hooks:
        if _is_saved_program(model):
            hooks.enter_context(_Convolutions(hook))
        else:
            for name, part in model.named_modules():
                if isinstance(part, torch.jit.ScriptModule) or not is_wanted(name):
                    continue
                register = part.register_forward_pre_hook if before else part.register_forward_hook
                hooks.enter_context(register(partial(hook, name)))
        yield


@contextmanager
def watching_network(
    network: wb.TorchNetwork, listener: Callable[[Call], None], only: Collection[str] | None = None
) -> Iterator[None]:
    """Watch the tuned copy of a model, and the copy in which a batch runs again if that one fails."""
    with network.module() as tuned, network.module(as_given=True) as given, ExitStack() as hooks:
        for model in [tuned] if given is tuned or _is_saved_program(tuned) else [tuned, given]:
            hooks.enter_context(watching(model, listener, only))
        yield


def _is_saved_program(model: nn.Module) -> bool:
    """Such a model is watched through every operation on the thread, whichever copy runs it."""
    return isinstance(model, torch.jit.ScriptModule | torch.fx.GraphModule)


class _Convolutions(TorchDispatchMode):
    """A saved program takes no hooks, so its layers are its convolutions: conv1, conv2..."""

    def __init__(self, hook: Callable[..., None]) -> None:
        super().__init__()
        self.hook, self.count = hook, 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        if "convolution" in func.name() and "reorder" not in func.name():
            self.count += 1
            self.hook(f"conv{self.count}", None, args, output)
        return output
