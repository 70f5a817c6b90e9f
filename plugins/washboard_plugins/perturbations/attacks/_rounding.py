"""Gradients through a model's rounding, as if it were not there (Athalye et al., ICML 2018)."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.overrides import TorchFunctionMode

_ROUNDINGS = {"round", "floor", "ceil", "trunc", "fix"}
_CASTS = {"to", "type", "byte", "short", "int", "long"}


class ThroughRounding(TorchFunctionMode):
    """While this is in force in a thread, rounding gives the same values but has a slope of 1."""

    def __init__(self) -> None:
        super().__init__()
        # Integers carry no gradient, so each is kept with a float twin that does.
        self._twins: dict[int, tuple[Tensor, Tensor]] = {}

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        source = args[0] if args else None
        if not isinstance(source, Tensor):
            return func(*args, **kwargs)
        if name.endswith("_") and name[:-1] in _ROUNDINGS and source.requires_grad:
            func(source.data, *args[1:], **kwargs)
            return source

        result = func(*args, **kwargs)
        if not isinstance(result, Tensor):
            return result
        if id(source) in self._twins and result.is_floating_point():
            return func(self._twins[id(source)][1], *args[1:], **kwargs)
        if source.requires_grad and name in _ROUNDINGS:
            return _with_slope(result, source)
        if source.requires_grad and name in _CASTS and not result.is_floating_point():
            self._twins[id(result)] = result, _with_slope(result, source)
        return result


def _with_slope(rounded: Tensor, source: Tensor) -> Tensor:
    return rounded.detach() + (source - source.detach())
