"""What a model returns: arrays or tensors, alone or nested in lists and mappings."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from washboard.arrays import Array
from washboard.errors import InputError
from washboard.tools.messages import abridge


def map_arrays(convert: Callable[[Any], Any], output: Any) -> Any:
    """Apply `convert` to each array or tensor in a model's output."""
    if isinstance(output, Mapping):
        return {key: map_arrays(convert, value) for key, value in output.items()}
    if isinstance(output, list | tuple):
        return [map_arrays(convert, value) for value in output]
    return convert(output) if hasattr(output, "__array__") else output


def to_numpy(value: Any) -> Array:
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if value.is_floating_point() else value).numpy()
    return np.asarray(value)


def selected(output: Any, key: int | str | None) -> Any:
    """Return the part of an output that the suite's `output` key names."""
    if key is None:
        return output
    if isinstance(output, Mapping):
        choices = dict(enumerate(output.values())) | dict(output)
    elif isinstance(output, list | tuple):
        choices = dict(enumerate(output, -len(output))) | dict(enumerate(output))
        choices |= dict(zip(getattr(output, "_fields", ()), output, strict=False))
    else:
        raise InputError("the model has a single output. Remove `output` from the suite.")
    if key not in choices:
        raise InputError(f"the model has no output {key!r}. It has: {abridge(choices)}.")
    return choices[key]
