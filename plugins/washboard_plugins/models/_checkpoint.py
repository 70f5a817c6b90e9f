"""Reads every tensor in a checkpoint, without running any of its code."""

import re
import threading
import zipfile
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import safetensors.torch
import torch

import washboard as wb
from washboard_plugins.models._files import refuse_pointer

# torch cannot list the classes in a file from before version 1.6. These are the usual ones.
_USUAL_CLASSES = (
    "argparse.Namespace",
    "pathlib.PosixPath",
    "numpy.dtype",
    "numpy.core.multiarray.scalar",
    "numpy._core.multiarray.scalar",
)
_DICT_CLASS = re.compile("dict|CfgNode", re.IGNORECASE)
_ALLOW_LIST = threading.Lock()  # torch has one such list for the whole process


class Stored(NamedTuple):
    """A tensor, and the entry of the checkpoint that holds it, such as `state_dict.`."""

    tensor: torch.Tensor
    entry: str


class _InertObject:
    """Stands in for a pickled object, such as a trainer's options, and only keeps its data."""

    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        self.state = state


class _InertDict:
    """Stands in for a subclass of dict, since torch fills only dicts of its own choice."""

    def __new__(cls, *arguments: Any) -> Any:
        return OrderedDict()


def read_checkpoint(path: Path) -> dict[str, Stored]:
    """Every tensor by its whole name, such as `state_dict.net.fc.weight`."""
    refuse_pointer(path)
    try:
        is_safetensors = path.suffix.lower() == ".safetensors"
        content = safetensors.torch.load_file(path) if is_safetensors else _unpickled(path)
    except Exception as error:
        raise wb.InputError(
            f"{path}: cannot read this as plain weights ({type(error).__name__}). It is damaged, or "
            "holds pickled objects, which are never run. Save model.state_dict() instead."
        ) from error
    return dict(_tensors(content, "", set()))


def _unpickled(path: Path) -> Any:
    with _ALLOW_LIST:
        names = list(_USUAL_CLASSES)
        if zipfile.is_zipfile(path):
            names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: list[Any] = [
            (_InertDict if _DICT_CLASS.search(name.rpartition(".")[2]) else _InertObject, name)
            for name in names
        ]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, map_location="cpu", weights_only=True)


def _tensors(content: Any, entry: str, visited: set[int]) -> Iterator[tuple[str, Stored]]:
    if isinstance(content, _InertObject):
        content = content.state
    if isinstance(content, list | tuple):
        items: Any = enumerate(content)
    else:
        items = content.items() if isinstance(content, Mapping) else ()
    for key, value in items:
        if isinstance(value, torch.Tensor):
            yield f"{entry}{key}", Stored(value, entry)
        elif id(value) not in visited:  # options often refer back to what holds them
            visited.add(id(value))
            yield from _tensors(value, f"{entry}{key}.", visited)
