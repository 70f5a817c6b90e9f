"""Two GPUs that compute on the CPU, and are as strict as real ones about where a tensor lies.

A tensor is on a GPU if its storage is marked so. Mixing devices in one operation is an error, and so
is reading a GPU's tensor as an array. `python tests/fake_gpu.py SCRIPT ...` runs a script on them.
"""

import runpy
import sys
import threading
from contextlib import ExitStack, contextmanager
from unittest import mock

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

CPU = torch.device("cpu")
COUNT = 2
_ACROSS_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "__deepcopy__"}
_thread = threading.local()


def place(tensor):
    return getattr(tensor.untyped_storage(), "fake_device", CPU)


def _marked(result, device):
    for tensor in _tensors(result):
        tensor.untyped_storage().fake_device = device
    return result


def _tensors(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def _current():
    return getattr(_thread, "index", 0)


def _named(name):
    device = torch.device("cuda", name) if isinstance(name, int) else torch.device(name)
    if device.type != "cuda":
        return device
    if (device.index or 0) >= COUNT:
        raise RuntimeError("CUDA error: invalid device ordinal")
    return torch.device("cuda", _current() if device.index is None else device.index)


def _moved(tensor, device, dtype=None, **options):
    copy = options.pop("copy", False) or place(tensor) != device
    return _marked(tensor.to(dtype=dtype or tensor.dtype, copy=copy, **options), device)


def _to(tensor, *arguments, device=None, dtype=None, non_blocking=False, **options):
    for argument in arguments:
        if isinstance(argument, torch.Tensor):
            device, dtype = place(argument), argument.dtype
        elif isinstance(argument, torch.dtype):
            dtype = argument
        elif argument is not None and not isinstance(argument, bool):
            device = argument
    return _moved(tensor, place(tensor) if device is None else _named(device), dtype, **options)


_OWN = {
    torch.Tensor.to: _to,
    torch.Tensor.type_as: _to,
    torch.Tensor.cpu: lambda tensor: _moved(tensor, CPU),
    torch.Tensor.cuda: lambda tensor, device=None: _moved(tensor, _named(device or "cuda")),
    torch.Tensor.device.__get__: place,
    torch.Tensor.is_cuda.__get__: lambda tensor: place(tensor) != CPU,
    torch.Tensor.is_cpu.__get__: lambda tensor: place(tensor) == CPU,
}


class _Strict(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        tensors = _tensors((args, kwargs))
        if any(tensor.is_meta or type(tensor).__name__ == "FakeTensor" for tensor in tensors):
            return function(*args, **kwargs)
        if function in _OWN:
            return _OWN[function](*args, **kwargs)
        if kwargs.get("device") is not None and name != "_parse_to":
            return self._made(function, args, kwargs, _named(kwargs["device"]))
        if name == "new_tensor":
            return self._made(function, args, kwargs, place(args[0]))
        if name in _ACROSS_DEVICES or all(place(tensor) == CPU for tensor in tensors):
            result = function(*args, **kwargs)
            return _marked(result, place(args[0])) if name == "__deepcopy__" else result
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy. Use Tensor.cpu() first.")
        if name in ("__getitem__", "__setitem__") and place(args[0]) != CPU:
            places = {place(args[0])}  # indices and values may come from the CPU
        else:
            places = {place(tensor) for tensor in tensors if tensor.ndim or place(tensor) != CPU}
            hosted = (np.ndarray, torch.Generator)
            places |= {CPU for item in (*args, *kwargs.values()) if isinstance(item, hosted)}
        if len(places) > 1:
            raise RuntimeError(f"{name} expected one device, but found {sorted(map(str, places))}")
        given = {id(tensor) for tensor in tensors}
        result = function(*args, **kwargs)
        _marked([tensor for tensor in _tensors(result) if id(tensor) not in given], places.pop())
        return result

    @staticmethod
    def _made(function, args, kwargs, device):
        if device.type != "cuda":
            kwargs["device"] = device
        elif kwargs.get("generator"):
            raise RuntimeError("Expected a 'cuda' device type for generator but found 'cpu'")
        else:
            kwargs["device"] = CPU
        result = function(*args, **kwargs)
        if not isinstance(result, torch.Tensor) or result.is_meta:
            return result
        return _moved(result, device) if device != place(result) else result


@contextmanager
def _selected(device):
    before, _thread.index = _current(), _named(device).index
    try:
        yield
    finally:
        _thread.index = before


def _no_streams(*arguments, **options):
    raise AssertionError("work on a second stream needs waiting for, which nothing here checks")


@contextmanager
def fake_gpus():
    """While this is open, CUDA is available in this thread and in those that start."""
    run, autocast = threading.Thread.run, torch.autocast

    def run_strictly(thread):
        with _Strict():
            run(thread)

    def autocast_on_cpu(device_type, *arguments, **options):
        return autocast("cpu", *arguments, **options)

    cuda = {
        "is_available": lambda: True,
        "device_count": lambda: COUNT,
        "current_device": _current,
        "device": _selected,
        "stream": _no_streams,
        "synchronize": lambda device=None: None,
        "is_current_stream_capturing": lambda: False,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
    }
    with ExitStack() as stack:
        stack.enter_context(mock.patch.multiple(torch.cuda, **cuda))
        stack.enter_context(mock.patch("torch.accelerator.current_accelerator", return_value=None))
        stack.enter_context(mock.patch.object(threading.Thread, "run", run_strictly))
        stack.enter_context(mock.patch.object(torch, "autocast", autocast_on_cpu))
        stack.enter_context(_Strict())
        yield


if __name__ == "__main__":
    sys.argv.pop(0)
    sys.path.insert(0, sys.argv[0].rpartition("/")[0])
    with fake_gpus():
        runpy.run_path(sys.argv[0], run_name="__main__")
