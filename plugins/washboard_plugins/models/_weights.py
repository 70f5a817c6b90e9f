"""Loads weights into a module: all of them, and without running a pickle."""

from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path, PosixPath
from typing import Any

import numpy as np
import safetensors.torch
import torch

import washboard as wb
from washboard import tools
from washboard_plugins.models._files import refuse_pointer

_WRAPPERS = ("state_dict", "model_state_dict", "model_state", "model", "net", "weights")
_PREFIXES = ("module.", "_orig_mod.", "model.")
_NUMPY_SCALAR = np.float64().__reduce__()[0]
# What training scripts save beside the weights: their options, and a best score. It is only data.
_BYSTANDERS: list[Any] = [
    Namespace,
    PosixPath,
    np.dtype,
    *(type(np.dtype(name)) for name in ("float32", "float64", "int32", "int64")),
    *((_NUMPY_SCALAR, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
]


def load_weights(
    module: torch.nn.Module,
    path: Path,
    advice: str = "Check that the weights and the model belong together.",
    unused: tuple[str, ...] = (),
) -> None:
    """`unused` holds the prefixes of keys that serve in training alone, and may be left over."""
    state = _read(path)
    wb.restore_frequency_branch(module, state)
    expected = module.state_dict()
    while not state.keys() & expected.keys():
        shared = [p for p in _PREFIXES if state and all(key.startswith(p) for key in state)]
        if not shared:
            break
        state = {key.removeprefix(shared[0]): value for key, value in state.items()}
    # A safetensors file holds a tensor that two layers share only once.
    present = {tensor.data_ptr() for key, tensor in expected.items() if key in state}
    problems = {
        "lacks": [
            key
            for key, tensor in expected.items()
            if tensor.data_ptr() not in present and not key.endswith("num_batches_tracked")
        ],
        "has no place for": [k for k in state if k not in expected and not k.startswith(unused)],
        "has another shape for": [
            f"{key} ({list(tensor.shape)}, not {list(expected[key].shape)})"
            for key, tensor in state.items()
            if key in expected and tensor.shape != expected[key].shape
        ],
    }
    if found := [f"{verb} {tools.abridge(keys, 4)}" for verb, keys in problems.items() if keys]:
        raise wb.InputError(
            f"{path} does not fit {type(module).__name__}: it {'; it '.join(found)}. {advice}"
        )
    module.load_state_dict(state, strict=False)


def _read(path: Path) -> Mapping[str, Any]:
    refuse_pointer(path)
    try:
        if path.suffix.lower() == ".safetensors":
            return safetensors.torch.load_file(path)
        with torch.serialization.safe_globals(_BYSTANDERS):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise wb.InputError(
            f"{path}: cannot read this as plain weights ({type(error).__name__}). It is damaged, or "
            "holds pickled objects, which are never run. Save model.state_dict() instead."
        ) from error
    while isinstance(content, Mapping):
        if all(isinstance(value, torch.Tensor) for value in content.values()):
            return content
        content = next((content[k] for k in _WRAPPERS if isinstance(content.get(k), Mapping)), None)
    raise wb.InputError(
        f"{path} holds no state dict under {tools.abridge(_WRAPPERS)}. Save one alone."
    )
